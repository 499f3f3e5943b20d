import type { ReactNode } from 'react';
import { Link } from 'wouter';
import type { HostView } from '#api/hosts';
import { useApi } from '#console/api/index.ts';
import { Card, Facts, Labels, plural, Section, Time } from '#console/ui/index.ts';
import { Operation } from './operation.tsx';

const SESSION_POLL_MS = 10_000;

function code(text: string | undefined): ReactNode {
  return text && <code className="lines">{text}</code>;
}

function SessionsLink({ name }: { name: string }): ReactNode {
  const { data } = useApi(
    'GET /v1/session-counts',
    {},
    { on: ['host', 'inbox'], pollMs: SESSION_POLL_MS },
  );
  if (!data) return <span className="muted">–</span>;
  const {
    live = 0,
    working = 0,
    needsYou = 0,
  } = data.hosts.find(({ host }) => host === name) ?? {};
  return (
    <>
      <Link href={`/sessions?${new URLSearchParams({ host: name })}`}>
        {plural(live, 'live session')}
      </Link>
      {working > 0 && `, ${working} working`}
      {needsYou > 0 && `, ${needsYou} waiting for you`}
    </>
  );
}

export function Overview({ host }: { host: HostView }): ReactNode {
  const query = { host: host.name, limit: 1 };
  const [latest] =
    useApi('GET /v1/operations', { query }, { on: ['operation'] }).data?.operations ?? [];
  const isUnderWay = latest && !latest.result;
  const operation = latest && (
    <Section title={isUnderWay ? 'Under way' : 'Last operation'}>
      <Operation key={latest.id} known={latest} />
    </Section>
  );
  return (
    <div className="host-overview">
      <div className="stack">
        <Section title="Hub">
          <Card>
            <Facts
              facts={{
                Build: host.hubVersion ?? <span className="muted">Not seen yet</span>,
                Server: host.serverName,
                Platform: host.os && `${host.os}/${host.arch}`,
                Sessions: <SessionsLink name={host.name} />,
                Labels: Object.keys(host.labels).length > 0 && <Labels labels={host.labels} />,
                Default: host.isDefault && 'Takes the calls that name no host',
                Path: code(host.evenerPath),
                'hub.toml': code(host.configPath),
                'Listens on': code(host.addr),
                Projects: code(host.roots?.join('\n')),
              }}
            />
          </Card>
        </Section>
        <Section title="Connection">
          <Card>
            <Facts
              facts={{
                Address: host.address,
                User: host.user,
                Through: host.jumps?.map(({ address }) => address).join(', then '),
                'Login key': !host.removed && (host.usesDroverKey ? "Drover's own" : 'Uploaded'),
                'Host key': code(host.hostKey) ?? <span className="muted">Not pinned</span>,
                'Last seen': host.lastSeenAt && <Time at={host.lastSeenAt} />,
                'Watched by': host.watcher,
                Generation: host.generation,
              }}
            />
          </Card>
        </Section>
      </div>
      {operation && <div data-urgent={isUnderWay || undefined}>{operation}</div>}
    </div>
  );
}
