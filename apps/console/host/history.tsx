import { History as HistoryIcon } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import type { EventView } from '#api/events';
import type { OperationView } from '#api/operations';
import { useApi, useApiPages } from '#console/api/index.ts';
import { hostPath } from '#console/fleet/host-rows.ts';
import {
  type Column,
  Dialog,
  Empty,
  Loaded,
  LoadMore,
  Section,
  Table,
  Time,
  useUrlState,
} from '#console/ui/index.ts';
import { describeOperation, Operation, OperationStatus } from './operation.tsx';

const OPERATIONS_A_PAGE = 10;
const EVENTS_A_PAGE = 30;

function operationPath({ host, id }: OperationView): string {
  return `${hostPath(host, 'history')}?operation=${id}`;
}

function detail(text: string | undefined): ReactNode {
  return (
    <span className="truncate muted" title={text}>
      {text}
    </span>
  );
}

function summarise({ data }: EventView): string {
  if (typeof data.message === 'string') return data.message;
  return Object.entries(data)
    .map(([key, value]) => `${key}: ${typeof value === 'string' ? value : JSON.stringify(value)}`)
    .join(', ');
}

const OPERATIONS: Column<OperationView>[] = [
  {
    header: 'Operation',
    cell: (row) => <Link href={operationPath(row)}>{describeOperation(row)}</Link>,
  },
  { header: 'State', width: '112px', cell: (row) => <OperationStatus {...row} /> },
  {
    header: 'Result',
    width: '42%',
    secondary: true,
    cell: ({ result }) => detail(result?.message),
  },
  { header: 'By', width: '12%', secondary: true, cell: ({ actor }) => actor },
  { header: 'When', width: '96px', align: 'right', cell: (row) => <Time at={row.createdAt} /> },
];

const EVENTS: Column<EventView>[] = [
  { header: 'Event', cell: ({ type }) => <code>{type}</code> },
  { header: 'Details', width: '54%', secondary: true, cell: (row) => detail(summarise(row)) },
  { header: 'By', width: '12%', secondary: true, cell: ({ actor }) => actor },
  { header: 'When', width: '96px', align: 'right', cell: (row) => <Time at={row.timestamp} /> },
];

function OperationDialog({ id, onClose }: { id: string; onClose: () => void }): ReactNode {
  const query = useApi('GET /v1/operations/{id}', { params: { id } }, { on: ['operation'] });
  return (
    <Dialog wide title={`Operation ${Number(id)}`} onClose={onClose}>
      <Loaded query={query}>{(operation) => <Operation known={operation} />}</Loaded>
    </Dialog>
  );
}

export function History({ name: host }: { name: string }): ReactNode {
  const [opened, setOpened] = useUrlState('operation');
  const operations = useApiPages(
    'GET /v1/operations',
    { query: { host, limit: OPERATIONS_A_PAGE } },
    { on: ['operation'] },
  );
  const events = useApiPages('GET /v1/events', {
    query: { host, order: 'desc', limit: EVENTS_A_PAGE },
  });
  return (
    <>
      <Section title="Deploys and restarts">
        <Loaded query={operations}>
          {({ pages }) => (
            <Table
              label="Operations"
              columns={OPERATIONS}
              rows={pages.flatMap((page) => page.operations)}
              rowKey={({ id }) => id}
              href={operationPath}
              empty={<Empty icon={HistoryIcon} title="Drover has not changed this host's hub." />}
            />
          )}
        </Loaded>
        <LoadMore query={operations} />
      </Section>
      <Section title="Events">
        <Loaded query={events}>
          {({ pages }) => (
            <Table
              label="Events"
              columns={EVENTS}
              rows={pages.flatMap((page) => page.events)}
              rowKey={({ id }) => id}
              empty={<Empty title="No events are kept of this host." />}
            />
          )}
        </Loaded>
        <LoadMore query={events} />
      </Section>
      {opened && <OperationDialog id={opened} onClose={() => setOpened('')} />}
    </>
  );
}
