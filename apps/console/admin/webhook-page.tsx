import { Pause, Pencil, Play, RefreshCw, Repeat, Send, Trash2 } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { useParams } from 'wouter';
import { navigate } from 'wouter/use-browser-location';
import type { WebhookView } from '#api/webhooks';
import { api, useAction, useApi } from '#console/api/index.ts';
import {
  Button,
  Card,
  Facts,
  FormDialog,
  Loaded,
  Menu,
  Page,
  plural,
  Time,
  toast,
} from '#console/ui/index.ts';
import { answerTo, Deliveries } from './deliveries.tsx';
import { type Issued, OverlapField, SecretDialog } from './secret-dialog.tsx';
import { WebhookForm } from './webhook-form.tsx';
import { LIVE, WebhookState } from './webhooks-page.tsx';

const needs = 'hosts:operate';

function Actions({ webhook }: { webhook: WebhookView }): ReactNode {
  const { id, paused } = webhook;
  const params = { id };
  const [dialog, setDialog] = useState<'edit' | 'rotate' | 'remove'>();
  const [issued, setIssued] = useState<Issued>();
  const close = (): void => setDialog(undefined);
  const toggle = useAction(() =>
    api('PATCH /v1/webhooks/{id}', { params, body: { paused: !paused } }),
  );
  const ping = useAction(async () => {
    const { state, attempts } = await api('POST /v1/webhooks/{id}/ping', { params });
    if (state === 'delivered') toast('The endpoint took the test.');
    else toast(`The test did not arrive: ${answerTo(attempts.at(-1))}`, 'danger');
  });
  const redeliver = useAction(async () => {
    const { queued } = await api('POST /v1/webhooks/{id}/redeliver', { params });
    toast(`Queued ${plural(queued, 'delivery', 'deliveries')}.`);
  });
  const rotate = async ({ overlapSec }: Record<string, string | undefined>): Promise<void> => {
    const { secret } = await api('POST /v1/webhooks/{id}/rotate', {
      params,
      body: { overlapSec: Number(overlapSec) },
    });
    setIssued({ title: 'The new signing secret', secret });
  };
  const remove = (): Promise<void> =>
    api('DELETE /v1/webhooks/{id}', { params }).then(() => navigate('/webhooks'));
  return (
    <>
      <Button icon={Send} needs={needs} busy={ping.isPending} onClick={() => ping.mutate()}>
        Send a test
      </Button>
      <Button
        icon={paused ? Play : Pause}
        needs={needs}
        busy={toggle.isPending}
        onClick={() => toggle.mutate()}
      >
        {paused ? 'Resume' : 'Pause'}
      </Button>
      <Menu
        label="More actions"
        items={[
          { label: 'Edit…', icon: Pencil, needs, onSelect: () => setDialog('edit') },
          {
            label: 'Send failed ones again',
            icon: Repeat,
            needs,
            onSelect: () => redeliver.mutate(),
          },
          { label: 'Rotate secret…', icon: RefreshCw, needs, onSelect: () => setDialog('rotate') },
          {
            label: 'Remove…',
            icon: Trash2,
            danger: true,
            needs,
            onSelect: () => setDialog('remove'),
          },
        ]}
      />
      {dialog === 'edit' && <WebhookForm webhook={webhook} onIssued={setIssued} onClose={close} />}
      {dialog === 'rotate' && (
        <FormDialog
          title="Rotate the signing secret?"
          submit="Rotate secret"
          onSubmit={rotate}
          onClose={close}
        >
          <OverlapField label="The old secret also signs for" defaultSec={86_400} />
        </FormDialog>
      )}
      {dialog === 'remove' && (
        <FormDialog
          danger
          title="Remove this webhook?"
          submit="Remove webhook"
          onSubmit={remove}
          onClose={close}
        >
          <p>
            {webhook.url} gets no more events. Its delivery log is deleted, with any that still
            wait.
          </p>
        </FormDialog>
      )}
      {issued && !dialog && <SecretDialog {...issued} onClose={() => setIssued(undefined)} />}
    </>
  );
}

export function WebhookPage(): ReactNode {
  const { id } = useParams<{ id: string }>();
  const query = useApi('GET /v1/webhooks/{id}', { params: { id } }, LIVE);
  const webhook = query.data;
  return (
    <Page
      title={webhook ? webhook.description || new URL(webhook.url).host : 'Webhook'}
      parent={{ href: '/webhooks', label: 'Webhooks' }}
      status={webhook && <WebhookState {...webhook} />}
      actions={webhook && <Actions webhook={webhook} />}
    >
      <Loaded query={query}>
        {({ url, types, selector, createdAt, overlapEndsAt }) => (
          <>
            <Card>
              <Facts
                facts={{
                  URL: <code>{url}</code>,
                  Events: <code>{types.join(', ')}</code>,
                  Hosts: selector ? <code>{selector}</code> : 'All',
                  Created: <Time at={createdAt} />,
                  'Old secret ends': overlapEndsAt && <Time at={overlapEndsAt} />,
                }}
              />
            </Card>
            <Deliveries id={id} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
