import type { ReactNode } from 'react';
import { navigate } from 'wouter/use-browser-location';
import type { HostView } from '#api/hosts';
import { whyNotAllowed } from '#console/api/caller.ts';
import { api, useCaller } from '#console/api/index.ts';
import { hostPath } from '#console/fleet/host-rows.ts';
import { Checkbox, Field, type Fields, FormDialog, Input, toast } from '#console/ui/index.ts';

export interface HostDialogProps {
  host: HostView;
  onClose: () => void;
}

/** Makes Drover refuse a change to an entry that is no longer the one shown. */
export function guardOf(host: HostView): {
  expectedGeneration: number;
  expectedIncarnationId: string;
} {
  return { expectedGeneration: host.generation, expectedIncarnationId: host.incarnationId };
}

export function RestartDialog({ host, onClose }: HostDialogProps): ReactNode {
  const { name, generation, incarnationId } = host;
  const restart = async (): Promise<void> => {
    const body = { generation, incarnationId };
    await api('POST /v1/hosts/{name}/restart', { params: { name }, body });
    navigate(hostPath(name));
  };
  return (
    <FormDialog
      title={`Restart the hub on ${name}?`}
      submit="Restart hub"
      onSubmit={restart}
      onClose={onClose}
    >
      <p>
        The hub stops, and starts again from the file that is installed. Its clients reconnect.
        Sessions are other processes, and keep running.
      </p>
    </FormDialog>
  );
}

export function CordonDialog({ host: { name }, onClose }: HostDialogProps): ReactNode {
  return (
    <FormDialog
      title={`Cordon ${name}?`}
      submit="Cordon"
      onSubmit={({ reason }) =>
        api('POST /v1/hosts/{name}/cordon', {
          params: { name },
          body: { reason: reason?.trim() || undefined },
        })
      }
      onClose={onClose}
    >
      <p>No new session starts there until you uncordon it. Those that exist carry on.</p>
      <Field label="Reason" hint="Optional">
        <Input name="reason" maxLength={500} />
      </Field>
    </FormDialog>
  );
}

export function DetachDialog({ host: { name }, onClose }: HostDialogProps): ReactNode {
  return (
    <FormDialog
      title={`Detach ${name}?`}
      submit="Detach"
      danger
      onSubmit={() => api('POST /v1/hosts/{name}/detach', { params: { name } })}
      onClose={onClose}
    >
      <p>
        Drover drops its connections and stops watching the host. Its hub and sessions run on, but
        nobody reaches them through Drover until you attach it again.
      </p>
    </FormDialog>
  );
}

export function AdoptDialog({ host: { name }, onClose }: HostDialogProps): ReactNode {
  return (
    <FormDialog
      title={`Adopt ${name}?`}
      submit="Adopt"
      danger
      done={`${name} is adopted.`}
      onSubmit={() => api('POST /v1/hosts/{name}/adopt', { params: { name } })}
      onClose={onClose}
    >
      <p>
        For a host that Drover will not change because of its fence, as after a restore. Another
        Drover, or another entry for the same account, can then no longer deploy or restart there.
      </p>
    </FormDialog>
  );
}

export function RemoveDialog({ host, onClose }: HostDialogProps): ReactNode {
  const { name } = host;
  const lack = whyNotAllowed(useCaller(), 'hosts:operate');
  const remove = async ({ uninstall, keepKeys }: Fields): Promise<void> => {
    const query = {
      ...guardOf(host),
      uninstall: uninstall !== undefined,
      keepKeys: keepKeys !== undefined,
    };
    const { remnantId, warning } = await api('DELETE /v1/hosts/{name}', {
      params: { name },
      query,
    });
    if (warning) toast(warning, 'danger');
    // A remnant is dealt with on the host's own page.
    if (remnantId) return;
    toast(`${name} is removed.`);
    navigate('/');
  };
  return (
    <FormDialog
      title={`Remove ${name}?`}
      submit="Remove host"
      danger
      onSubmit={remove}
      onClose={onClose}
    >
      <p>
        Drover disconnects, and the host's sessions can no longer be opened through it. They stay on
        the machine.
      </p>
      <p>
        Drover clears the API keys that it pushed, and takes its own key out of{' '}
        <code>authorized_keys</code> unless another host needs it.
        {!host.usesDroverKey && ' It erases its copy of the uploaded login key, which stays valid.'}
      </p>
      <Checkbox
        name="keepKeys"
        label="Leave the keys on the machine"
        hint="Drover can then no longer revoke them."
      />
      <Checkbox
        name="uninstall"
        label="Also uninstall"
        disabled={lack !== undefined}
        hint={lack ?? 'Stops the hub, and deletes what Drover installed there.'}
      />
    </FormDialog>
  );
}
