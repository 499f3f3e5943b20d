import type { Sealer } from '#access/sealer';
import type { Actor } from '#api/actor';
import type { DroverError } from '#api/error';
import type { HostAccess } from '#api/hosts';
import type { HostChange, ImportBody, ImportResult } from '#api/inventory';
import { mapConcurrently } from '#async/map-concurrently';
import { recordEvent } from '#events/log';
import { Topic, type RegistryContext } from '#hosts/context';
import { applyLabels } from '#hosts/host-labels';
import { staleEntry } from '#hosts/hosts';
import { type Receipt, saveReceipt } from '#hosts/receipts';
import { applyAdd, applyRemove, applyUpdate } from '#hosts/registry';
import { settleTeardown } from '#hosts/teardown';
import { lockUntilCommit, transact, type Tx } from '#store/database';
import type { Compared } from './compare.ts';
import { readRegistry } from './export.ts';
import type { Keyring } from './keyring.ts';
import { basisOf, draftImport, type Step } from './plan.ts';
import { placed } from './problems.ts';

const TEARDOWNS_AT_ONCE = 32;

function planOutdated(): DroverError {
  const message = 'The hosts or the inventory have changed since the plan, so nothing was changed.';
  return staleEntry('inventory', message, 'Plan the import again.');
}

function accessOf(keyring: Keyring, { access }: Compared): HostAccess {
  return {
    hostKey: access.hostKey,
    privateKey: keyring.privateKey(access.key),
    jumps: access.jumps?.map(({ key, ...jump }) => ({
      ...jump,
      privateKey: keyring.privateKey(key),
    })),
  };
}

async function applyStep(
  tx: Tx,
  sealer: Sealer,
  actor: Actor,
  keyring: Keyring,
  { change: { host: name, action }, before, compared }: Step,
): Promise<Receipt | undefined> {
  if (!compared) return applyRemove(tx, actor, { name });
  const { entry, labels } = compared.after;
  const access = accessOf(keyring, compared);
  if (!before || action === 'add')
    return applyAdd(tx, sealer, actor, { ...access, name, entry, labels });
  await applyLabels(tx, actor, before, labels);
  if (action === 'label') return undefined;
  return applyUpdate(tx, sealer, actor, { ...access, name, entry: () => entry });
}

function tally(changes: HostChange[]): Record<string, number> {
  const of = (wanted: HostChange['action']): number =>
    changes.filter(({ action }) => action === wanted).length;
  return { added: of('add'), updated: of('update'), labelled: of('label'), removed: of('remove') };
}

/** Applies the plan that `digest` identifies, in one transaction. */
export async function applyImport(
  context: RegistryContext,
  actor: Actor,
  request: ImportBody,
): Promise<ImportResult> {
  const { plan, steps, keyring, basis } = await draftImport(context, actor, request);
  // A retry also ends here, if the first attempt succeeded and its answer was lost.
  if (steps.length === 0) return { ...plan, remnants: [] };
  if (plan.digest !== request.digest) throw planOutdated();

  const teardowns = await transact(context.db, async (tx) => {
    await lockUntilCommit(tx, 'registry');
    if (basisOf(await readRegistry(tx, actor), request) !== basis) throw planOutdated();
    const begun: ImportResult['remnants'] = [];
    for (const step of steps) {
      const { host, action } = step.change;
      const receipt = await applyStep(tx, context.sealer, actor, keyring, step).catch(
        (error: unknown) => {
          throw placed(step.place, error);
        },
      );
      if (!receipt || action === 'label') continue;
      // There is no mutation id, but saving a receipt also trims the host's old ones, as any edit does.
      await saveReceipt(tx, { mutationId: undefined, name: host, method: action }, receipt);
      if (receipt.remnantId) begun.push({ host, remnantId: receipt.remnantId });
    }
    await recordEvent(tx, actor, { type: 'inventory.imported', data: tally(plan.changes) });
    return begun;
  });

  context.wakeups.publish(Topic.hosts);
  const settled = await mapConcurrently(teardowns, TEARDOWNS_AT_ONCE, ({ remnantId }) =>
    settleTeardown(context, actor, remnantId, false),
  );
  return { ...plan, remnants: teardowns.filter((_, index) => settled[index]?.state === 'failed') };
}
