import { type ReactNode, useState } from 'react';
import type { HostMutation, SshProbeBody, UpdateHostBody } from '#api/hosts';
import { formatSelector, parseLabels } from '#api/labels';
import { api, useCan } from '#console/api/index.ts';
import { PresentedKey, requireLogin } from '#console/fleet/presented-key.tsx';
import {
  Checkbox,
  Field,
  type Fields,
  FormDialog,
  Input,
  Notice,
  STAY_OPEN,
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

/** An address without its user. */
function sshdOf(address: string): string {
  return address.slice(address.lastIndexOf('@') + 1);
}

/** An edit that leads to a machine whose key nobody has confirmed. */
interface Move {
  changes: UpdateHostBody;
  probe: SshProbeBody & { hostKey: string };
}

async function unconfirmedMove(
  host: HostDialogProps['host'],
  changes: UpdateHostBody,
): Promise<Move | undefined> {
  const { address, user = host.user, privateKey, passphrase } = changes;
  if (address === undefined || sshdOf(address) === sshdOf(host.address ?? '')) return undefined;
  const body = { name: host.name, asHost: host.name, address, user, privateKey, passphrase };
  const { hostKey } = await api('POST /v1/ssh-probes', { body });
  return hostKey === host.hostKey ? undefined : { changes, probe: { ...body, hostKey } };
}

export function showWarnings({ warning, attachError: error }: HostMutation): void {
  if (warning) toast(warning, 'danger');
  if (error)
    toast(`The edit is saved, but attaching failed. ${error.message} ${error.next}`, 'danger');
}

export function EditDialog({ host, onClose }: HostDialogProps): ReactNode {
  const params = { name: host.name };
  const reattach = useCan('hosts:operate');
  const [move, setMove] = useState<Move>();
  const save = async (changes: UpdateHostBody): Promise<void> => {
    const body = { ...changes, ...guardOf(host), reattach };
    showWarnings(await api('PATCH /v1/hosts/{name}', { params, body }));
  };
  const submit = async (fields: Fields): Promise<typeof STAY_OPEN | void> => {
    const changes = changesTo(host, fields);
    if (Object.keys(changes).length === 0) return;
    const unconfirmed = await unconfirmedMove(host, changes);
    if (!unconfirmed) return save(changes);
    setMove(unconfirmed);
    return STAY_OPEN;
  };
  const confirm = async ({ changes, probe }: Move): Promise<void> => {
    await requireLogin(probe);
    await save({ ...changes, hostKey: probe.hostKey });
    onClose();
  };
  return (
    <>
      <FormDialog
        wide
        title={`Edit ${host.name}`}
        submit="Save"
        onSubmit={submit}
        onClose={onClose}
      >
        <div className="columns">
          <Field label="Address" hint="You confirm another machine's host key before it is saved.">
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
          {reattach ? ', then attaches it again if it was attached' : ', and leaves it unattached'}.
          Its sessions keep running.
        </Notice>
      </FormDialog>
      {move && (
        <FormDialog
          wide
          title={`Is this ${move.probe.address}?`}
          submit="It matches"
          dismiss="Back"
          onSubmit={() => confirm(move)}
          onClose={() => setMove(undefined)}
        >
          <PresentedKey fingerprint={move.probe.hostKey} />
        </FormDialog>
      )}
    </>
  );
}

export function LabelsDialog({ host, onClose }: HostDialogProps): ReactNode {
  const save = ({ labels = '' }: Fields): Promise<unknown> => {
    // A patch, so that a label which someone else has just added stays.
    const cleared = Object.fromEntries(Object.keys(host.labels).map((key) => [key, null]));
    const body = { labels: { ...cleared, ...parseLabels(labels) } };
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
