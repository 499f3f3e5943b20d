import { Plus, SearchX, Server } from 'lucide-react';
import { type ReactNode, useMemo } from 'react';
import { Redirect } from 'wouter';
import { navigate } from 'wouter/use-browser-location';
import type { HostView } from '#api/hosts';
import { useApi, useApiList, useCan } from '#console/api/index.ts';
import {
  Button,
  capitalised,
  Empty,
  ErrorNotice,
  LinkButton,
  Loaded,
  Page,
  plural,
  SearchInput,
  Select,
  type Tone,
  Toolbar,
  useUrlState,
} from '#console/ui/index.ts';
import { FleetNotices } from './fleet-notices.tsx';
import { FleetTable } from './fleet-table.tsx';
import {
  faultOf,
  type HostRow,
  isDrifted,
  isWaiting,
  joinRows,
  matchesSearch,
} from './host-rows.ts';
import { HOST_TONES } from './host-status.tsx';

/** No event announces that a turn has begun. */
const SESSION_POLL_MS = 5000;

interface View {
  label: string;
  /** The tone of a count above zero. */
  tone?: Tone;
  includes: (row: HostRow) => boolean;
  /** The query without which its count is unknown. */
  needs?: 'drift' | 'counts';
}

const VIEWS: Record<string, View> = {
  '': { label: 'All hosts', includes: () => true },
  faults: { label: 'Need repair', tone: 'danger', includes: (row) => faultOf(row) !== undefined },
  waiting: { label: 'Waiting for you', tone: 'warning', includes: isWaiting, needs: 'counts' },
  drifted: { label: 'Drifted', tone: 'warning', includes: isDrifted, needs: 'drift' },
  working: {
    label: 'Working',
    includes: ({ sessions }) => (sessions?.working ?? 0) > 0,
    needs: 'counts',
  },
};

function isListed({ removed, openRemnantId }: HostView): boolean {
  return !removed || openRemnantId !== undefined;
}

function Hosts({ hosts }: { hosts: HostView[] }): ReactNode {
  const drift = useApi(
    'GET /v1/drift',
    {},
    { on: ['drift', 'host', 'operation', 'rollout', 'release', 'credential'] },
  );
  const counts = useApi(
    'GET /v1/session-counts',
    {},
    { on: ['host', 'inbox'], pollMs: SESSION_POLL_MS },
  );
  const [search, setSearch] = useUrlState('q');
  const [state, setState] = useUrlState('state');
  const [show, setShow] = useUrlState('show');
  const all = useMemo(
    () => joinRows(hosts, drift.data?.hosts, counts.data?.hosts),
    [hosts, drift.data, counts.data],
  );
  const found = all.filter(
    (row) => (state ? row.state === state : isListed(row)) && matchesSearch(row, search),
  );
  const rows = found.filter((row) => VIEWS[show]?.includes?.(row) ?? true);
  const unread = [drift, counts].find(({ data, error }) => !data && error);
  const clear = <Button onClick={() => navigate('/', { replace: true })}>Clear the filters</Button>;

  return (
    <>
      <FleetNotices />
      <ErrorNotice error={unread?.error} retry={unread?.refetch} />
      <div className="tallies" role="group" aria-label="Show">
        {Object.entries(VIEWS).map(([key, { label, tone, includes, needs }]) => {
          const count = found.filter(includes).length;
          const isKnown = !needs || { drift, counts }[needs].data !== undefined;
          return (
            <button
              key={key}
              type="button"
              aria-pressed={key === show}
              data-tone={count > 0 ? tone : undefined}
              onClick={() => setShow(key)}
            >
              <small>{label}</small> <strong>{isKnown ? count.toLocaleString('en') : '–'}</strong>
            </button>
          );
        })}
      </div>
      <Toolbar>
        <SearchInput
          label="Filter by name, release or label"
          value={search}
          onChange={({ target }) => setSearch(target.value)}
        />
        <Select aria-label="State" value={state} onChange={({ target }) => setState(target.value)}>
          <option value="">Any state</option>
          {Object.keys(HOST_TONES).map((value) => (
            <option key={value} value={value}>
              {capitalised(value)}
            </option>
          ))}
        </Select>
        <span className="toolbar-end muted" role="status">
          {plural(rows.length, 'host')}, {rows.filter((row) => row.state === 'online').length}{' '}
          online
        </span>
      </Toolbar>
      <FleetTable
        rows={rows}
        empty={<Empty icon={SearchX} title="No host matches." action={clear} />}
        onPickLabel={(term) => {
          if (!search.split(' ').includes(term)) setSearch(`${search} ${term}`.trim());
        }}
      />
    </>
  );
}

export function FleetPage(): ReactNode {
  const hosts = useApiList('GET /v1/hosts', 'hosts', {}, { on: ['host', 'operation', 'remnant'] });
  const mayAdd = useCan('hosts:write fleet');
  // The cache may be from before the first host was added.
  if (mayAdd && hosts.isFetchedAfterMount && hosts.data?.length === 0)
    return <Redirect to="/add-host" replace />;
  const add = (
    <LinkButton href="/add-host" variant="primary" icon={Plus} needs="hosts:write fleet">
      Add host
    </LinkButton>
  );
  return (
    <Page title="Fleet" actions={add}>
      <Loaded query={hosts}>
        {(all) =>
          all.length > 0 ? (
            <Hosts hosts={all} />
          ) : (
            <Empty icon={Server} title="No hosts">
              None has been added, or none has the labels that this token is limited to.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}
