import { type ReactNode, useState } from 'react';
import { api, useAction } from '#console/api/index.ts';
import { Button, ErrorNotice } from '#console/ui/index.ts';
import type { Machine } from './machine-step.tsx';
import { PresentedKey, requireLogin } from './presented-key.tsx';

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
  await requireLogin({ name, ...access });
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
      <h2>Is this {machine.hops[keys.length - 1]}?</h2>
      <PresentedKey fingerprint={keys.at(-1) ?? ''} />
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
