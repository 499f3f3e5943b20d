import { type Actor, requireScope } from '#api/actor';
import { DroverError, hasCode } from '#api/error';
import { isLive } from '#appwire/threads';
import { pause } from '#async/repeat';
import { readThread } from '#client/session-calls';
import { InnerRpc } from './inner-rpc.ts';
import { asReader, locate, type SessionServices } from './sessions.ts';
import { blameHost, textOf } from './views.ts';

/** A hub may answer a shutdown before the process has gone. */
const EXIT_PAUSES_MS = [0, 100, 400, 1500, 3000, 5000];
const MAX_QUOTED_CHARACTERS = 500;

async function stopAndDelete(
  services: SessionServices,
  actor: Actor,
  ref: string,
  force: boolean,
): Promise<void> {
  const status = await readThread(new InnerRpc(services.relay, asReader(actor)), ref).then(
    (thread) => thread.status.type,
    (error: unknown) => {
      // A session too damaged to read must still be possible to delete.
      if (hasCode(error, 'host_command_failed')) return 'notLoaded';
      throw error;
    },
  );
  // A process of another build does not say whether it has a turn.
  if ((status === 'active' || status === 'restartRequired') && !force) {
    throw new DroverError(
      'conflict',
      `${ref} ${status === 'active' ? 'has' : 'may have'} a turn running.`,
      'Wait for it with `drover session wait`, or add --force (force=true) to end it.',
    );
  }
  const rpc = new InnerRpc(services.relay, actor);
  if (isLive(status)) await rpc.call('thread/shutdown', { ref });
  let reason = '';
  for (const pauseMs of isLive(status) ? EXIT_PAUSES_MS : [0]) {
    await pause(pauseMs);
    const { skipped } = await rpc.call<{ skipped?: { reason?: unknown }[] }>(
      'evener/session/delete',
      { ref },
    );
    if (!skipped?.length) return;
    reason = textOf(skipped[0]?.reason).slice(0, MAX_QUOTED_CHARACTERS);
  }
  const next = 'Stop it with `drover session stop`, and try again.';
  throw new DroverError('conflict', `The host did not delete ${ref}: ${reason}.`, next);
}

/** Ends the session's process and deletes its history. Only `force` ends a turn that runs. */
export async function deleteSession(
  services: SessionServices,
  actor: Actor,
  given: string,
  force: boolean,
): Promise<{ ref: string; deleted: true }> {
  requireScope(actor, 'sessions:write');
  const { ref } = await locate(services, actor, given);
  await stopAndDelete(services, actor, ref, force).catch(blameHost);
  return { ref, deleted: true };
}
