import type { ReactNode } from 'react';
import type { AddHostBody } from '#api/hosts';
import { parseLabels } from '#api/labels';
import { api, useAction, useApi } from '#console/api/index.ts';
import {
  Button,
  Copyable,
  ErrorNotice,
  Field,
  type Fields,
  filledFields,
  Input,
  Loaded,
  Textarea,
  wordsOf,
} from '#console/ui/index.ts';

export interface Machine extends Omit<AddHostBody, 'jumps'> {
  /** The jump hosts, then the machine itself. */
  hops: string[];
  /** The fingerprint that the first of them presents. */
  presented: string;
}

async function reach(fields: Fields): Promise<Machine> {
  const {
    name = '',
    address = '',
    labels = '',
    jumps,
    evenerPath,
    privateKey,
    passphrase,
  } = fields;
  const entry = { name: name.trim(), address: address.trim(), labels: parseLabels(labels) };
  const hops = [...wordsOf(jumps), entry.address];
  const body = { name: entry.name, address: hops[0] ?? '' };
  const { hostKey: presented } = await api('POST /v1/ssh-probes', { body });
  return { ...entry, evenerPath, privateKey, passphrase, hops, presented };
}

export function MachineStep({ onReached }: { onReached: (machine: Machine) => void }): ReactNode {
  const key = useApi('GET /v1/ssh-key', {}, { on: ['ssh_key'] });
  const probe = useAction(reach, { showsError: true });
  return (
    <form
      className="card stack"
      onSubmit={(event) => {
        event.preventDefault();
        probe.mutate(filledFields(event.currentTarget), { onSuccess: onReached });
      }}
    >
      <div>
        <h2>Let Drover log in</h2>
        <p className="muted">
          Add this line to <code>~/.ssh/authorized_keys</code> of the account that will run agents.
        </p>
      </div>
      <Loaded query={key}>
        {({ publicKey }) => <Copyable text={publicKey} label="the public key" />}
      </Loaded>
      <div className="columns">
        <Field label="Name" hint="Letters, digits and . _ ~ -">
          <Input name="name" required maxLength={255} placeholder="build-1" autoFocus />
        </Field>
        <Field label="Address" hint="As a replica reaches it: user@host:port">
          <Input name="address" required placeholder="ci@10.0.0.7" />
        </Field>
      </div>
      <Field label="Labels" hint="Optional. Rollouts and tokens choose hosts by them.">
        <Input name="labels" placeholder="env=prod, team=ml" />
      </Field>
      <details>
        <summary>More options</summary>
        <div className="stack">
          <Field label="Jump hosts" hint="First hop first. Each must accept the same key.">
            <Input name="jumps" placeholder="ci@bastion.example.com" />
          </Field>
          <Field label="Hub path" hint="Default: evener on the PATH, or ~/.local/bin/evener">
            <Input name="evenerPath" />
          </Field>
          <Field label="Private key" hint="In place of Drover's own. It is sealed on arrival.">
            <Textarea name="privateKey" />
          </Field>
          <Field label="Passphrase" hint="Opens that key, and is not kept.">
            <Input name="passphrase" type="password" />
          </Field>
        </div>
      </details>
      <ErrorNotice error={probe.error} />
      <footer>
        <Button type="submit" variant="primary" busy={probe.isPending}>
          Continue
        </Button>
      </footer>
    </form>
  );
}
