import type { VaultMasker } from '#access/vault-masker';
import { type Actor, requireScope } from '#api/actor';
import type { LogQuery } from '#api/diagnosis';
import { DroverError } from '#api/error';
import { inspectHost } from '#host-shell/inspect';
import { checkHubLog, readHubLog } from '#host-shell/logs';
import type { Dialer } from '#hosts/context';
import { hubLocation, withSsh } from '#hosts/dial';
import { requireHost } from '#hosts/hosts';

const MAX_READERS = 64;
const READ_TIMEOUT_MS = 2 * 60_000;
const FOLLOW_TIMEOUT_MS = 24 * 60 * 60_000;

let readers = 0;

async function* masked(masker: VaultMasker, lines: AsyncIterable<string>): AsyncIterable<string> {
  for await (const text of lines) yield masker.current.text(text);
}

/**
 * Hands `send` the hub's log once the host has answered. It changes nothing, so it needs no job,
 * and it works on a host that is not attached.
 */
export async function sendHubLog(
  context: Dialer & { masker: VaultMasker },
  actor: Actor,
  { name, lines = 200, follow = false }: LogQuery & { name: string },
  readerGone: AbortSignal,
  send: (text: AsyncIterable<string>) => Promise<void>,
): Promise<void> {
  // A log may quote what sessions did, so reading it takes more than `read`.
  requireScope(actor, 'hosts:operate');
  const host = await requireHost(context.db, actor, name);
  if (readers >= MAX_READERS) {
    throw new DroverError(
      'too_many_requests',
      `This replica is sending ${MAX_READERS} logs.`,
      'Close one.',
    );
  }
  readers += 1;
  const timeUp = new AbortController();
  const reason = new DroverError(
    'timed_out',
    `Reading the log of ${host.name} took too long.`,
    'Ask again.',
  );
  const deadline = setTimeout(
    () => timeUp.abort(reason),
    follow ? FOLLOW_TIMEOUT_MS : READ_TIMEOUT_MS,
  );
  try {
    await withSsh(context, host, [readerGone, timeUp.signal], async (ssh) => {
      const seen = await inspectHost(ssh, hubLocation(host));
      await checkHubLog(ssh, seen, follow);
      await send(masked(context.masker, readHubLog(ssh, seen, { lines, follow })));
    });
  } finally {
    readers -= 1;
    clearTimeout(deadline);
  }
}
