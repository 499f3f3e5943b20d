import type { Actor } from '#api/actor';
import { DroverError } from '#api/error';
import type { HostMutation } from '#api/hosts';
import type { JobContext } from '#hosts/context';
import { viewHost } from '#hosts/hosts';
import type { HostUpdate } from '#hosts/registry';
import { attachHost } from './attach.ts';

/**
 * An edit leaves a host unattached. This attaches it again if it was attached before. The edit is
 * already saved, so a failure is part of the result.
 */
export async function reattachIfAsked(
  context: JobContext,
  actor: Actor,
  { wasAttached, ...update }: HostUpdate,
  { reattach }: { reattach?: boolean },
): Promise<HostMutation> {
  const { name, generation, openRemnantId } = update.host;
  // Keys that are left on a former machine set no openRemnantId, and do not hold up the new one.
  if (!reattach || !wasAttached || openRemnantId) return update;
  const now = await viewHost(context.db, actor, name);
  // A replay of the edit must not undo what someone has done since.
  if (now?.generation !== generation || now.removed || now.state === 'detached') return update;
  try {
    const attachResult = await attachHost(context, actor, name);
    return { ...update, attachResult, host: (await viewHost(context.db, actor, name)) ?? now };
  } catch (error) {
    if (!(error instanceof DroverError)) throw error;
    return { ...update, attachError: error.toJSON() };
  }
}
