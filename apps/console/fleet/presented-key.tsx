// The check of a machine's host key, for adding a host and for moving one.
import type { ReactNode } from 'react';
import { DroverError } from '#api/error';
import type { SshProbeBody } from '#api/hosts';
import { api } from '#console/api/index.ts';
import { Copyable } from '#console/ui/index.ts';

const SHOW_FINGERPRINTS = 'cat /etc/ssh/ssh_host_*_key.pub | ssh-keygen -lf -';

export function PresentedKey({ fingerprint }: { fingerprint: string }): ReactNode {
  return (
    <>
      <p className="muted">It presents this host key. Drover will refuse any other from now on.</p>
      <Copyable text={fingerprint} label="the fingerprint" />
      <p className="muted">Run this on that machine. One of its lines must have the same one.</p>
      <Copyable text={SHOW_FINGERPRINTS} label="the command" />
    </>
  );
}

/** Throws unless the machine with the confirmed key lets Drover in. */
export async function requireLogin(body: SshProbeBody): Promise<void> {
  const { login } = await api('POST /v1/ssh-probes', { body });
  if (login === 'accepted') return;
  const advice = "Check the user and that account's `~/.ssh/authorized_keys`, then try again.";
  throw new DroverError('host_auth_failed', `${body.address} refused the key.`, advice);
}
