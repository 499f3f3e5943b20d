import { type ReactNode, useState } from 'react';
import type { HostView } from '#api/hosts';
import { api, useApi, useCan } from '#console/api/index.ts';
import { faultOf } from '#console/fleet/host-rows.ts';
import { describeDifference } from '#console/fleet/host-status.tsx';
import {
  Button,
  Field,
  FormDialog,
  Input,
  Notice,
  Prose,
  Select,
  Time,
} from '#console/ui/index.ts';
import { guardOf, type HostDialogProps } from './confirmations.tsx';
import { showWarnings } from './edit-dialog.tsx';
import { FormerMachines, Remnant } from './remnant.tsx';

function TrustDialog({ host, onClose }: HostDialogProps): ReactNode {
  const params = { name: host.name };
  const reattach = useCan('hosts:operate');
  return (
    <FormDialog
      title={`Trust another key for ${host.name}?`}
      submit="Trust this key"
      danger
      done="The key is pinned."
      onSubmit={({ hostKey = '', jump }) =>
        api('POST /v1/hosts/{name}/trust', {
          params,
          body: { hostKey, jump: jump || undefined, ...guardOf(host), reattach },
        }).then(showWarnings)
      }
      onClose={onClose}
    >
      <p>
        Drover will log in, and push API keys, to whichever machine holds this key. Read the
        fingerprint on the machine itself, with{' '}
        <code>cat /etc/ssh/ssh_host_*_key.pub | ssh-keygen -lf -</code>
      </p>
      {host.jumps?.length ? (
        <Field label="Machine">
          <Select name="jump">
            <option value="">{host.address}</option>
            {host.jumps.map(({ address }) => (
              <option key={address}>{address}</option>
            ))}
          </Select>
        </Field>
      ) : undefined}
      <Field label="Fingerprint">
        <Input name="hostKey" required placeholder="SHA256:…" />
      </Field>
    </FormDialog>
  );
}

function Fault({ host }: { host: HostView }): ReactNode {
  const [isTrusting, setIsTrusting] = useState(false);
  const fault = faultOf(host);
  if (!fault) return null;
  const trust = fault.includes('presents the host key') && (
    <Button small needs="hosts:write fleet" onClick={() => setIsTrusting(true)}>
      Trust another key
    </Button>
  );
  return (
    <Notice
      tone={host.state === 'offline' ? 'warning' : 'danger'}
      title={
        host.state === 'offline'
          ? 'Drover keeps trying to reach it.'
          : 'Drover waits for you to attach it again.'
      }
      actions={trust}
    >
      <Prose text={fault} />
      {isTrusting && <TrustDialog host={host} onClose={() => setIsTrusting(false)} />}
    </Notice>
  );
}

function Drift({ name }: { name: string }): ReactNode {
  const on = ['drift', 'operation', 'rollout', 'release', 'credential'];
  const drift = useApi('GET /v1/drift', {}, { on }).data?.hosts.find(({ host }) => host === name);
  if (!drift?.differences.length) return null;
  return (
    <Notice tone="warning">
      <strong>Drifted.</strong> {drift.differences.map(describeDifference).join(' ')}
    </Notice>
  );
}

/** What a person should know of this host before anything else. */
export function HostNotices({ host }: { host: HostView }): ReactNode {
  return (
    <>
      {host.openRemnantId ? <Remnant id={host.openRemnantId} /> : <Fault host={host} />}
      <FormerMachines name={host.name} />
      {host.removed && <Notice>This host was removed. Its history stays for a while.</Notice>}
      <Drift name={host.name} />
      {host.cordons?.map(({ holder, actor, reason, since }) => (
        <Notice key={holder}>
          <strong>It takes no new sessions.</strong> Cordoned by{' '}
          {holder === 'operator' ? actor : holder}, <Time at={since} />
          {reason ? `: ${reason}` : '.'}
        </Notice>
      ))}
    </>
  );
}
