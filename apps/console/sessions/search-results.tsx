import { SearchX } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import type { SearchResult } from '#api/search';
import { useApi } from '#console/api/index.ts';
import { Empty, Loaded, plural, Section, Time } from '#console/ui/index.ts';
import { sessionHref, SessionState } from './state.tsx';

function Result({ result }: { result: SearchResult }): ReactNode {
  const { ref, title, host, project, updatedAt, hits = [], hitCount = 0 } = result;
  const need = result.approvalPending ? 'approval' : result.askPending ? 'question' : undefined;
  return (
    <li>
      <div className="listed-head">
        <div>
          <Link href={sessionHref(ref)} className="truncate">
            {title || 'Untitled session'}
          </Link>
          <small>
            {host} · {project} · <Time at={updatedAt} />
            {hitCount > 0 && ` · ${plural(hitCount, 'message')}`}
          </small>
        </div>
        <SessionState state={result.offline ? 'offline' : (need ?? result.state)} />
      </div>
      {hits.map(({ transcriptKey, position, snippet }) => (
        <Link key={transcriptKey} href={sessionHref(ref, position)} className="hit">
          {snippet.map(({ text, match }, index) =>
            match ? <mark key={index}>{text}</mark> : text,
          )}
        </Link>
      ))}
    </li>
  );
}

function Group({ title, results }: { title: string; results: SearchResult[] }): ReactNode {
  if (results.length === 0) return null;
  return (
    <Section title={title}>
      <ul className="listed">
        {results.map((result) => (
          <Result key={result.ref} result={result} />
        ))}
      </ul>
    </Section>
  );
}

export function SearchResults({ text, host }: { text: string; host: string }): ReactNode {
  const found = useApi(
    'GET /v1/search',
    { query: { q: text, host } },
    { on: ['host', 'inbox'], pollMs: 10_000, keepPrevious: true },
  );
  return (
    <Loaded query={found}>
      {({ live, past, inSessions }) => (
        <>
          <Group title="Sessions" results={[...live, ...past]} />
          <Group title="In messages" results={inSessions ?? []} />
          {live.length + past.length + (inSessions?.length ?? 0) === 0 && (
            <Empty icon={SearchX} title="Nothing matches">
              Each word must begin a word of a title, a directory or a message.
            </Empty>
          )}
          {!inSessions && (
            <small>This Drover does not index messages, so they were not searched.</small>
          )}
        </>
      )}
    </Loaded>
  );
}
