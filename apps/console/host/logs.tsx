import { type ReactNode, useEffect, useLayoutEffect, useRef, useState } from 'react';
import { hasCode } from '#api/error';
import { pause } from '#client/retry';
import { useIsVisible } from '#console/api/live.ts';
import { readServerEvents } from '#console/api/server-events.ts';
import {
  Checkbox,
  ErrorNotice,
  plural,
  SearchInput,
  Toolbar,
  useUrlState,
} from '#console/ui/index.ts';

const FIRST_LINES = 500;
const MAX_LINES = 2000;
const MAX_LINE_CHARS = 4000;
const PAINT_MS = 150;
const RETRY_MS = 3000;
const NEAR_END_PX = 40;
// oxlint-disable-next-line no-control-regex -- A terminal's colour codes.
const COLOURS = /\u001b\[[\d;]*m/g;

interface Log {
  lines?: string[];
  error?: unknown;
}

async function follow(name: string, signal: AbortSignal, show: (log: Log) => void): Promise<void> {
  const input = { params: { name }, query: { lines: FIRST_LINES, follow: true } };
  let lines: string[] | undefined;
  let error: unknown;
  let paint: number | undefined;
  const changed = (): void => {
    paint ??= window.setTimeout(() => {
      paint = undefined;
      if (!signal.aborted) show({ lines: lines?.slice(), error });
    }, PAINT_MS);
  };
  while (!signal.aborted) {
    await readServerEvents('GET /v1/hosts/{name}/logs', input, {
      signal,
      onOpen: () => {
        // Each stream begins with the end of the log again.
        [lines, error] = [[], undefined];
        changed();
      },
      onMessage: ({ data }) => {
        const { line } = JSON.parse(data) as { line: string };
        lines?.push(line.slice(0, MAX_LINE_CHARS).replace(COLOURS, ''));
        if (lines && lines.length > MAX_LINES) lines.shift();
        changed();
      },
    }).catch((failure: unknown) => {
      error = failure;
      changed();
    });
    // Trying again would not help, and refused logins can get Drover's address banned.
    if (error && !hasCode(error, 'store_unavailable', 'host_unreachable')) return;
    await pause(RETRY_MS);
  }
}

export function Logs({ name }: { name: string }): ReactNode {
  const [{ lines, error }, setLog] = useState<Log>({});
  const [isFollowing, setIsFollowing] = useState(true);
  const [attempt, setAttempt] = useState(0);
  const [search, setSearch] = useUrlState('q');
  const isVisible = useIsVisible();
  useEffect(() => {
    if (!isVisible || !isFollowing) return undefined;
    const stop = new AbortController();
    void follow(name, stop.signal, setLog);
    return () => stop.abort();
  }, [name, isVisible, isFollowing, attempt]);

  const view = useRef<HTMLPreElement>(null);
  const isAtEnd = useRef(true);
  const shown = lines?.filter((line) => line.toLowerCase().includes(search.toLowerCase()));
  useLayoutEffect(() => {
    if (isAtEnd.current) view.current?.scrollTo({ top: view.current.scrollHeight });
  }, [lines, search]);

  return (
    <>
      <Toolbar>
        <SearchInput
          label="Filter lines"
          value={search}
          onChange={({ target }) => setSearch(target.value)}
        />
        <Checkbox
          label="Follow"
          checked={isFollowing}
          onChange={({ target }) => setIsFollowing(target.checked)}
        />
        <span className="toolbar-end muted">{shown && plural(shown.length, 'line')}</span>
      </Toolbar>
      <ErrorNotice error={error} retry={() => setAttempt(attempt + 1)} />
      {(shown ?? !error) && (
        <pre
          ref={view}
          className="log"
          role="region"
          aria-label="The hub's log"
          tabIndex={0}
          onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
            isAtEnd.current = scrollHeight - scrollTop - clientHeight < NEAR_END_PX;
          }}
        >
          {shown?.join('\n') || (
            <span className="muted">{shown ? 'No lines.' : 'Reading the log…'}</span>
          )}
        </pre>
      )}
    </>
  );
}
