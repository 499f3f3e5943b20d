import { Server } from 'lucide-react';
import type { ReactNode } from 'react';
import type { HostView } from '#api/hosts';
import { useApiList } from '#console/api/index.ts';
import {
  type Column,
  Empty,
  Labels,
  Loaded,
  Page,
  SearchInput,
  Status,
  Table,
  Time,
  Toolbar,
  useUrlState,
} from '#console/ui/index.ts';

const COLUMNS: Column<HostView>[] = [
  { header: 'Host', cell: ({ name }) => <strong>{name}</strong> },
  {
    header: 'State',
    cell: ({ state }) => <Status tone={state === 'online' ? 'success' : 'neutral'}>{state}</Status>,
  },
  { header: 'Labels', secondary: true, cell: ({ labels }) => <Labels labels={labels} /> },
  { header: 'Last seen', secondary: true, cell: ({ lastSeenAt }) => <Time at={lastSeenAt} /> },
];

export function FleetPage(): ReactNode {
  const hosts = useApiList('GET /v1/hosts', 'hosts', {}, { on: ['host', 'operation'] });
  const [search, setSearch] = useUrlState('q');
  return (
    <Page title="Fleet">
      <Toolbar>
        <SearchInput
          label="Filter hosts"
          value={search}
          onChange={({ target }) => setSearch(target.value)}
        />
      </Toolbar>
      <Loaded query={hosts}>
        {(all) => (
          <Table
            label="Hosts"
            columns={COLUMNS}
            rows={all.filter(({ name }) => name.includes(search))}
            rowKey={({ name }) => name}
            empty={<Empty icon={Server} title="No hosts" />}
          />
        )}
      </Loaded>
    </Page>
  );
}
