import { Plus, Webhook } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { Link } from 'wouter';
import type { WebhookView } from '#api/webhooks';
import { useApiList } from '#console/api/index.ts';
import {
  Button,
  type Column,
  Empty,
  Loaded,
  Page,
  Status,
  Table,
  Time,
} from '#console/ui/index.ts';
import { type Issued, SecretDialog } from './secret-dialog.tsx';
import { WebhookForm } from './webhook-form.tsx';

/** Deliveries leave no events. */
export const LIVE = { on: ['webhook'], pollMs: 4000 };

const hrefOf = ({ id }: WebhookView): string => `/webhooks/${id}`;

export function WebhookState({ paused, suspended, pending }: WebhookView): ReactNode {
  if (paused) return <Status>Paused</Status>;
  if (suspended) return <Status>Token suspended</Status>;
  return pending > 0 ? (
    <Status tone="warning">{pending} waiting</Status>
  ) : (
    <Status tone="success">Active</Status>
  );
}

const COLUMNS: Column<WebhookView>[] = [
  {
    header: 'Endpoint',
    cell: (webhook) => (
      <>
        <Link href={hrefOf(webhook)} className="truncate">
          {webhook.url}
        </Link>
        <small className="truncate">{webhook.description}</small>
      </>
    ),
  },
  { header: 'State', width: '120px', cell: (webhook) => <WebhookState {...webhook} /> },
  {
    header: 'Events',
    secondary: true,
    width: '28%',
    cell: ({ types }) => <code className="truncate">{types.join(', ')}</code>,
  },
  {
    header: 'Created',
    secondary: true,
    width: '110px',
    align: 'right',
    cell: ({ createdAt }) => <Time at={createdAt} />,
  },
];

export function WebhooksPage(): ReactNode {
  const webhooks = useApiList('GET /v1/webhooks', 'webhooks', {}, LIVE);
  const [isAdding, setIsAdding] = useState(false);
  const [issued, setIssued] = useState<Issued>();
  const add = (
    <Button variant="primary" icon={Plus} needs="hosts:operate" onClick={() => setIsAdding(true)}>
      New webhook
    </Button>
  );
  const empty = (
    <Empty icon={Webhook} title="No webhooks" action={add}>
      Tell a chat channel or a pipeline when a deploy ends or an agent needs someone.
    </Empty>
  );
  return (
    <Page
      title="Webhooks"
      description="Events, signed and posted to your endpoints, and retried if they fail."
      actions={add}
    >
      <Loaded query={webhooks}>
        {(rows) => (
          <Table
            label="Webhooks"
            columns={COLUMNS}
            rows={rows}
            rowKey={({ id }) => id}
            href={hrefOf}
            empty={empty}
          />
        )}
      </Loaded>
      {isAdding && <WebhookForm onIssued={setIssued} onClose={() => setIsAdding(false)} />}
      {issued && !isAdding && <SecretDialog {...issued} onClose={() => setIssued(undefined)} />}
    </Page>
  );
}
