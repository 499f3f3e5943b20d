import type { ReactNode } from 'react';
import type { WebhookView } from '#api/webhooks';
import { api } from '#console/api/index.ts';
import { Field, FormDialog, Input } from '#console/ui/index.ts';
import type { Issued } from './secret-dialog.tsx';

interface WebhookFormProps {
  /** Absent for a new one. */
  webhook?: WebhookView;
  onIssued: (issued: Issued) => void;
  onClose: () => void;
}

export function WebhookForm({ webhook, onIssued, onClose }: WebhookFormProps): ReactNode {
  const save = async ({
    url = '',
    types = '',
    description = '',
    selector = '',
  }: Record<string, string | undefined>): Promise<unknown> => {
    const body = {
      url: url.trim(),
      types: types.split(/[\s,]+/).filter(Boolean),
      description: description.trim(),
    };
    if (webhook) return api('PATCH /v1/webhooks/{id}', { params: { id: webhook.id }, body });
    const { secret } = await api('POST /v1/webhooks', {
      body: { ...body, selector: selector.trim() || undefined },
    });
    return onIssued({ title: 'The signing secret', secret });
  };
  return (
    <FormDialog
      title={webhook ? 'Edit webhook' : 'New webhook'}
      submit={webhook ? 'Save' : 'Create webhook'}
      onSubmit={save}
      onClose={onClose}
    >
      <Field label="URL">
        <Input
          required
          name="url"
          type="url"
          placeholder="https://ci.example.com/hooks/drover"
          defaultValue={webhook?.url}
        />
      </Field>
      <Field
        label="Events"
        hint="With commas between, such as operation.finished, host.*. A lone * is all."
      >
        <Input required name="types" defaultValue={webhook?.types.join(', ') ?? '*'} />
      </Field>
      {!webhook && (
        <Field label="Selector" hint="Only events of hosts with these labels.">
          <Input name="selector" placeholder="env=prod" />
        </Field>
      )}
      <Field label="Description">
        <Input
          name="description"
          maxLength={200}
          placeholder="Optional"
          defaultValue={webhook?.description}
        />
      </Field>
    </FormDialog>
  );
}
