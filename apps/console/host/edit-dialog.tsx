import type { ReactNode } from 'react';
import { explain } from '#api/error';
import type { UpdateHostBody } from '#api/hosts';
import { formatSelector, parseSelector } from '#api/labels';
import { api, useCan } from '#console/api/index.ts';
import {
  Checkbox,
  Field,
  type Fields,
  FormDialog,
  Input,
  Notice,
  Textarea,
  toast,
} from '#console/ui/index.ts';
import { guardOf, type HostDialogProps } from './confirmations.tsx';

const TEXTS = ['address', 'user', 'evenerPath', 'configPath', 'addr'] as const;

/** Only what differs, since a limited token may not set every field. */
function changesTo(host: HostDialogProps['host'], fields: Fields): UpdateHostBody {
  const { privateKey, passphrase, ownKey } = fields;
  const changes: UpdateHostBody = {};
  for (const key of TEXTS) {
    const value = fields[key]?.trim() ?? '';
    if (value !== (host[key] ?? '')) changes[key] = value;
  }
  const roots = (fields.roots ?? '')
    .split('\n')
    .map((line) => line.trim())
    .filter(Boolean);
  if (roots.join('\n') !== (host.roots ?? []).join('\n')) changes.roots = roots;
  if (ownKey) return { ...changes, privateKey: '' };
  return privateKey ? { ...changes, privateKey, passphrase: passphrase || undefined } : changes;
}

export function EditDialog({ host, onClose }: HostDialogProps): ReactNode {
  const params = { name: host.name };
  const attachesAgain = useCan('hosts:operate') && !['new', 'detached'].includes(host.state);
  const save = async (fields: Fields): Promise<void> => {
    const changes = changesTo(host, fields);
    if (Object.keys(changes).length === 0) return;
    const body = { ...changes, ...guardOf(host) };
    const { remnantId } = await api('PATCH /v1/hosts/{name}', { params, body });
    if (!attachesAgain || remnantId) return;
    await api('POST /v1/hosts/{name}/attach', { params }).catch((error: unknown) =>
      toast(`The edit is saved, but attaching failed. ${explain(error)}`, 'danger'),
    );
  };
  return (
    <FormDialog wide title={`Edit ${host.name}`} submit="Save" onSubmit={save} onClose={onClose}>
      <div className="columns">
        <Field label="Address" hint="Another machine or port drops the pinned host key.">
          <Input name="address" required defaultValue={host.address} />
        </Field>
        <Field label="User" hint="Unless the address has one">
          <Input name="user" defaultValue={host.user} />
        </Field>
      </div>
      <Field label="Project directories" hint="One on each line. Sessions start in the first.">
        <Textarea name="roots" rows={2} defaultValue={host.roots?.join('\n')} />
      </Field>
      <div className="columns">
        <Field label="Hub path">
          <Input name="evenerPath" defaultValue={host.evenerPath} />
        </Field>
        <Field label="Path of hub.toml">
          <Input name="configPath" defaultValue={host.configPath} />
        </Field>
        <Field label="The hub listens on">
          <Input name="addr" defaultValue={host.addr} />
        </Field>
      </div>
      <details>
        <summary>Replace the login key</summary>
        <div className="stack">
          <Field label="Private key">
            <Textarea name="privateKey" />
          </Field>
          <Field label="Passphrase">
            <Input name="passphrase" type="password" />
          </Field>
          {!host.usesDroverKey && (
            <Checkbox name="ownKey" label="Erase the uploaded key, and use Drover's own" />
          )}
        </div>
      </details>
      <Notice>
        Saving drops Drover's connections to the host
        {attachesAgain ? ', then attaches it again' : ', and leaves it unattached'}. Its sessions
        keep running.
      </Notice>
    </FormDialog>
  );
}

export function LabelsDialog({ host, onClose }: HostDialogProps): ReactNode {
  const save = ({ labels = '' }: Fields): Promise<unknown> => {
    // A patch, so that a label which someone else has just added stays.
    const cleared = Object.fromEntries(Object.keys(host.labels).map((key) => [key, null]));
    const body = { labels: { ...cleared, ...parseSelector(labels) } };
    return api('PATCH /v1/hosts/{name}/labels', { params: { name: host.name }, body });
  };
  return (
    <FormDialog title={`Labels of ${host.name}`} submit="Save" onSubmit={save} onClose={onClose}>
      <Field label="Labels" hint="A token with a selector gains or loses this host at once.">
        <Input
          name="labels"
          placeholder="env=prod, team=ml"
          defaultValue={formatSelector(host.labels)}
        />
      </Field>
    </FormDialog>
  );
}
