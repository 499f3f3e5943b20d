import { ScrollText, X } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { Link } from 'wouter';
import { EVENT_TYPES } from '#api/event-types';
import type { EventView } from '#api/events';
import { isObject } from '#appwire/protocol';
import { useApiPages } from '#console/api/index.ts';
import {
  Button,
  type Column,
  Empty,
  Input,
  Loaded,
  LoadMore,
  Page,
  Select,
  Status,
  Table,
  Time,
  type Tone,
  Toolbar,
  useUrlState,
} from '#console/ui/index.ts';
import { useSettled } from '#console/ui/use-settled.ts';
import { EventDialog } from './event-dialog.tsx';

const SUBJECTS = [...new Set(EVENT_TYPES.map((type) => type.split('.')[0]))].sort(
  (a = '', b = '') => a.localeCompare(b),
);
const MAX_SUMMARY_LENGTH = 200;

function toneOf({ type, data }: EventView): Tone {
  if (data.ok === false || /\.(offline|error|exceeded|failed)$/.test(type)) return 'danger';
  if (/\.(warning|approval|question|opened|paused)$/.test(type)) return 'warning';
  return data.ok === true || type === 'host.online' ? 'success' : 'neutral';
}

function inWords(value: unknown): string {
  if (Array.isArray(value)) return value.map(inWords).join(', ');
  if (!isObject(value)) return typeof value === 'string' ? value : JSON.stringify(value);
  return inWords(Object.entries(value).map(([name, inner]) => `${name}=${inWords(inner)}`));
}

function summaryOf({ data }: EventView): string {
  if (typeof data.message === 'string') return data.message;
  return Object.entries(data)
    .filter(([name, value]) => !/^(id|revision)$|Id$/.test(name) && inWords(value) !== '')
    .map(([name, value]) => `${name}: ${inWords(value)}`)
    .join(' · ')
    .slice(0, MAX_SUMMARY_LENGTH);
}

function columnsFor(open: (event: EventView) => void): Column<EventView>[] {
  return [
    {
      header: 'Event',
      width: '236px',
      cell: (event) => (
        <button type="button" className="opener" onClick={() => open(event)}>
          <Status tone={toneOf(event)}>{event.type}</Status>
        </button>
      ),
    },
    {
      header: 'Host',
      width: '12%',
      secondary: true,
      cell: ({ host }) =>
        host && (
          <Link href={`/hosts/${encodeURIComponent(host)}`} className="truncate">
            {host}
          </Link>
        ),
    },
    {
      header: 'Details',
      secondary: true,
      cell: (event) => <span className="truncate muted">{summaryOf(event)}</span>,
    },
    {
      header: 'By',
      secondary: true,
      width: '12%',
      cell: ({ actor }) => <span className="truncate">{actor}</span>,
    },
    {
      header: 'When',
      width: '90px',
      align: 'right',
      cell: ({ timestamp }) => <Time at={timestamp} />,
    },
  ];
}

export function EventsPage(): ReactNode {
  const [type, setType] = useUrlState('type');
  const [host, setHost] = useUrlState('host');
  const [actor, setActor] = useUrlState('actor');
  const [requestId, setRequestId] = useUrlState('requestId');
  const [operationId, setOperationId] = useUrlState('operationId');
  const [opened, setOpened] = useState<EventView>();
  const filters = {
    type,
    host: useSettled(host.trim()),
    actor: useSettled(actor.trim()),
    requestId,
    operationId,
  };
  const events = useApiPages(
    'GET /v1/events',
    { query: { ...filters, order: 'desc' } },
    { keepPrevious: true },
  );
  const isFiltered = Object.values(filters).some(Boolean);
  return (
    <Page
      title="Events"
      description="Every change, and who made it. The newest come first, as they happen."
    >
      <Toolbar>
        <Select aria-label="Type" value={type} onChange={({ target }) => setType(target.value)}>
          <option value="">All types</option>
          {SUBJECTS.map((subject) => (
            <optgroup key={subject} label={subject}>
              {[`${subject}.*`, ...EVENT_TYPES.filter((it) => it.startsWith(`${subject}.`))].map(
                (it) => (
                  <option key={it}>{it}</option>
                ),
              )}
            </optgroup>
          ))}
        </Select>
        <Input
          aria-label="Host"
          placeholder="Host"
          value={host}
          onChange={({ target }) => setHost(target.value)}
        />
        <Input
          aria-label="Token"
          placeholder="Token"
          value={actor}
          onChange={({ target }) => setActor(target.value)}
        />
        {requestId && (
          <Button icon={X} onClick={() => setRequestId('')}>
            One request
          </Button>
        )}
        {operationId && (
          <Button icon={X} onClick={() => setOperationId('')}>
            One operation
          </Button>
        )}
      </Toolbar>
      <Loaded query={events}>
        {({ pages }) => (
          <Table
            label="Events"
            columns={columnsFor(setOpened)}
            rows={pages.flatMap((page) => page.events)}
            rowKey={({ id }) => id}
            empty={
              <Empty
                icon={ScrollText}
                title={isFiltered ? 'No event matches these filters' : 'No events yet'}
              />
            }
          />
        )}
      </Loaded>
      <LoadMore query={events} />
      {opened && <EventDialog event={opened} onClose={() => setOpened(undefined)} />}
    </Page>
  );
}
