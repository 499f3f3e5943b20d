import { type ReactNode, useState } from 'react';
import type { Attempt, DeliveryView } from '#api/webhooks';
import { api, useAction, useApiPages } from '#console/api/index.ts';
import {
  Button,
  type Column,
  Dialog,
  Empty,
  ErrorNotice,
  Facts,
  Loaded,
  LoadMore,
  Section,
  Segmented,
  Status,
  Table,
  Time,
  type Tone,
  useUrlState,
} from '#console/ui/index.ts';
import { Json } from './event-dialog.tsx';
import { LIVE } from './webhooks-page.tsx';

const STATES: Record<DeliveryView['state'], [string, Tone]> = {
  delivered: ['Delivered', 'success'],
  pending: ['Pending', 'warning'],
  failed: ['Failed', 'danger'],
};
const FILTERS = [
  { value: '', label: 'All' },
  ...Object.entries(STATES).map(([value, [label]]) => ({ value, label })),
];

export function answerTo(attempt: Attempt | undefined): string {
  return attempt ? (attempt.error ?? `HTTP ${attempt.status}`) : 'Not tried yet';
}

function stateOf({ state }: DeliveryView): ReactNode {
  return <Status tone={STATES[state][1]}>{STATES[state][0]}</Status>;
}

const ATTEMPT_COLUMNS: Column<Attempt>[] = [
  { header: 'Attempt', width: '110px', cell: ({ at }) => <Time at={at} /> },
  { header: 'Answer', cell: answerTo },
  { header: 'Took', width: '90px', align: 'right', cell: ({ ms }) => `${ms} ms` },
];

interface DeliveryProps {
  id: string;
  delivery: DeliveryView;
  onClose: () => void;
}

function DeliveryDialog({ id, delivery, onClose }: DeliveryProps): ReactNode {
  const { id: deliveryId, event, attempts, nextAttemptAt } = delivery;
  const again = useAction(
    () =>
      api('POST /v1/webhooks/{id}/deliveries/{deliveryId}/redeliver', {
        params: { id, deliveryId },
      }),
    { showsError: true },
  );
  return (
    <Dialog wide title={`Delivery of ${event.type}`} onClose={onClose}>
      <div className="stack">
        <Facts
          facts={{
            State: stateOf(delivery),
            'Next attempt': nextAttemptAt && <Time at={nextAttemptAt} />,
            'webhook-id': <code>{deliveryId}</code>,
          }}
        />
        {attempts.length > 0 && (
          <Table
            label="Attempts"
            columns={ATTEMPT_COLUMNS}
            rows={attempts.toReversed()}
            rowKey={({ at, ms }) => `${at} ${ms}`}
          />
        )}
        <Json label="Payload" value={event} />
        <ErrorNotice error={again.error} />
        <footer>
          <Button needs="hosts:operate" busy={again.isPending} onClick={() => again.mutate()}>
            Send again
          </Button>
        </footer>
      </div>
    </Dialog>
  );
}

export function Deliveries({ id }: { id: string }): ReactNode {
  const [filter, setFilter] = useUrlState('state');
  const state = (filter || undefined) as DeliveryView['state'] | undefined;
  const deliveries = useApiPages(
    'GET /v1/webhooks/{id}/deliveries',
    { params: { id }, query: { state } },
    LIVE,
  );
  const rows = deliveries.data?.pages.flatMap((page) => page.deliveries) ?? [];
  const [opened, setOpened] = useState<DeliveryView>();
  const columns: Column<DeliveryView>[] = [
    {
      header: 'Event',
      cell: (delivery) => (
        <button type="button" className="opener" onClick={() => setOpened(delivery)}>
          {delivery.event.type} <span className="muted">{delivery.event.host}</span>
        </button>
      ),
    },
    { header: 'State', width: '120px', cell: stateOf },
    {
      header: 'Last answer',
      secondary: true,
      cell: ({ attempts }) => <span className="truncate">{answerTo(attempts.at(-1))}</span>,
    },
    {
      header: 'Attempts',
      secondary: true,
      width: '90px',
      align: 'right',
      cell: ({ attemptCount }) => attemptCount,
    },
    {
      header: 'Created',
      secondary: true,
      width: '110px',
      align: 'right',
      cell: ({ createdAt }) => <Time at={createdAt} />,
    },
  ];
  return (
    <Section
      title="Deliveries"
      actions={<Segmented label="State" value={filter} options={FILTERS} onChange={setFilter} />}
    >
      <Loaded query={deliveries}>
        {() => (
          <Table
            label="Deliveries"
            columns={columns}
            rows={rows}
            rowKey={(row) => row.id}
            empty={<Empty title={`No ${filter} deliveries`} />}
          />
        )}
      </Loaded>
      <LoadMore query={deliveries} />
      {opened && (
        <DeliveryDialog
          id={id}
          delivery={rows.find((row) => row.id === opened.id) ?? opened}
          onClose={() => setOpened(undefined)}
        />
      )}
    </Section>
  );
}
