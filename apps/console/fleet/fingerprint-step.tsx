import { type ReactNode, useState } from 'react';
import { DroverError } from '#api/error';
import { api, useAction } from '#console/api/index.ts';
import { Button, Copyable, ErrorNotice } from '#console/ui/index.ts';
import type { Machine } from './machine-step.tsx';

const SHOW_FINGERPRINTS = 'cat /etc/ssh/ssh_host_*_key.pub | ssh-keygen -lf -';

/** Logs in with the keys confirmed so far. Returns the next hop's key, or adds the host. */
async function confirm(machine: Machine, keys: string[]): Promise<string | undefined> {
  const { hops, presented: _first, ...entry } = machine;
  const { name, privateKey, passphrase } = entry;
  const pinned = keys.map((hostKey, index) => ({
    address: hops[index] ?? '',
    hostKey,
    privateKey,
    passphrase,
  }));
  const next = hops[keys.length];
  if (next !== undefined) {
    const body = { name, address: next, jumps: pinned };
    return (await api('POST /v1/ssh-probes', { body })).hostKey;
  }
  const access = { address: entry.address, ...pinned.at(-1), jumps: pinned.slice(0, -1) };
  const { login } = await api('POST /v1/ssh-probes', { body: { name, ...access } });
  if (login !== 'accepted') {
    const advice = "Check the user and that account's `~/.ssh/authorized_keys`, then try again.";
    throw new DroverError('host_auth_failed', `${entry.address} refused the key.`, advice);
  }
  await api('POST /v1/hosts', { body: { ...entry, ...access } });
  return undefined;
}

interface FingerprintStepProps {
  machine: Machine;
  onBack: () => void;
  onAdded: () => void;
}

export function FingerprintStep({ machine, onBack, onAdded }: FingerprintStepProps): ReactNode {
  const [keys, setKeys] = useState([machine.presented]);
  const login = useAction(() => confirm(machine, keys), { showsError: true });
  const onSuccess = (next: string | undefined): void =>
    next === undefined ? onAdded() : setKeys([...keys, next]);
  return (
    <div className="card stack">
      <div>
        <h2>Is this {machine.hops[keys.length - 1]}?</h2>
        <p className="muted">
          It presents this host key. Drover will refuse any other from now on.
        </p>
      </div>
      <Copyable text={keys.at(-1) ?? ''} label="the fingerprint" />
      <p className="muted">Run this on that machine. One of its lines must have the same one.</p>
      <Copyable text={SHOW_FINGERPRINTS} label="the command" />
      <ErrorNotice error={login.error} />
      <footer>
        <Button autoFocus onClick={onBack}>
          Back
        </Button>
        <Button
          variant="primary"
          busy={login.isPending}
          onClick={() => login.mutate(undefined, { onSuccess })}
        >
          It matches
        </Button>
      </footer>
    </div>
  );
}
