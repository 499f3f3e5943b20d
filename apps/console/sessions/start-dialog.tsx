import { useQuery } from '@tanstack/react-query';
import { type ReactNode, useState } from 'react';
import { navigate } from 'wouter/use-browser-location';
import type { HostView } from '#api/hosts';
import { api } from '#console/api/index.ts';
import { listOnHost } from '#console/appwire/calls.ts';
import {
  Dialog,
  Empty,
  ErrorNotice,
  Field,
  FormDialog,
  Input,
  LinkButton,
  Select,
  Textarea,
  toast,
} from '#console/ui/index.ts';
import { DirectoryInput } from './directory-input.tsx';
import { sessionHref } from './state.tsx';

async function start(host: string, fields: Record<string, string | undefined>): Promise<void> {
  const given = (name: string): string | undefined => fields[name]?.trim() || undefined;
  const { ref, warning } = await api('POST /v1/sessions', {
    body: {
      host,
      cwd: given('cwd')?.replace(/(?<=.)\/$/, ''),
      harness: given('harness'),
      name: given('name'),
      text: given('text'),
    },
  });
  if (warning) toast(warning, 'danger');
  navigate(sessionHref(ref));
}

interface StartDialogProps {
  hosts: HostView[];
  preferred: string;
  onClose: () => void;
}

function StartForm({ hosts, preferred, onClose }: StartDialogProps): ReactNode {
  // A host that drops out while the form is open must not be swapped for another.
  const [offered] = useState(hosts);
  const [host, setHost] = useState(
    () =>
      (
        hosts.find(({ name }) => name === preferred) ??
        hosts.find(({ isDefault }) => isDefault) ??
        hosts[0]
      )?.name ?? '',
  );
  const harnesses = useQuery({
    queryKey: ['harnesses', host],
    queryFn: ({ signal }) =>
      listOnHost<{ id: string; label?: string }>(host, 'evener/harnesses/list', {}, signal),
    refetchInterval: false,
    meta: { on: [] },
  });
  const root = offered.find(({ name }) => name === host)?.roots?.[0];
  return (
    <FormDialog
      wide
      title="New session"
      submit="Start session"
      onClose={onClose}
      onSubmit={(fields) => start(host, fields)}
    >
      <div className="columns">
        <Field label="Host">
          <Select value={host} onChange={({ target }) => setHost(target.value)}>
            {offered.map(({ name }) => (
              <option key={name}>{name}</option>
            ))}
          </Select>
        </Field>
        <Field label="Harness">
          <Select key={host} name="harness">
            {harnesses.data?.map(({ id, label }) => (
              <option key={id} value={id}>
                {label || id}
              </option>
            )) ?? <option value="">The host's default</option>}
          </Select>
        </Field>
      </div>
      <ErrorNotice error={harnesses.error} retry={harnesses.refetch} />
      <Field label="Directory">
        <DirectoryInput key={host} host={host} placeholder={root ?? '~'} />
      </Field>
      <Field label="Name">
        <Input name="name" maxLength={256} placeholder="Optional" />
      </Field>
      <Field label="First message">
        <Textarea name="text" rows={4} placeholder="Optional. For the shell harness, a command." />
      </Field>
    </FormDialog>
  );
}

export function StartDialog({ hosts, ...props }: StartDialogProps): ReactNode {
  const ready = hosts.filter(({ state, cordons }) => state === 'online' && !cordons?.length);
  const [hadAny] = useState(ready.length > 0);
  if (hadAny) return <StartForm hosts={ready} {...props} />;
  return (
    <Dialog title="New session" onClose={props.onClose}>
      <Empty
        title="No host can take a session"
        action={<LinkButton href="/">Go to the fleet</LinkButton>}
      >
        It needs a host that is online and not cordoned.
      </Empty>
    </Dialog>
  );
}
