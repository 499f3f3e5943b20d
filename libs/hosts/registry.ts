import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { sql } from 'kysely';
import type { Sealer } from '#access/sealer';
import {
  type Actor,
  canSee,
  isWholeFleet,
  type Labels,
  requireScope,
  requireWholeFleet,
} from '#api/actor';
import { DroverError } from '#api/error';
import {
  type HostAccess,
  type HostEntry,
  type HostMutation,
  MAX_HOSTS,
  type TrustHostBody,
} from '#api/hosts';
import { checkLabels } from '#api/labels';
import { recordEvent } from '#events/log';
import { lockUntilCommit, transact, type Tx } from '#store/database';
import { json, NOW } from '#store/values';
import { Topic, type JobContext, type RegistryContext } from './context.ts';
import { requireKeyPathRights, requireLoginRights } from './edit-rights.ts';
import {
  checkHostName,
  checkMutationId,
  invalidField,
  isHostName,
  isSameMachine,
  normaliseEntry,
} from './entry.ts';
import { leaveUndecidedMachine, leftByRepointing } from './former-machines.ts';
import { takeGateUntilCommit } from './gate.ts';
import { chooseKey, choosePin, givenHostKey, unlockKeys } from './given-keys.ts';
import {
  findHost,
  type Host,
  hostNotFound,
  requireHost,
  requireView,
  staleGeneration,
} from './hosts.ts';
import { chooseJumps, withJumpPin } from './jumps.ts';
import { forgetPushes, inheritKeys } from './kept-keys.ts';
import { changesRoute, leftByRemoval, NO_LEFTOVERS, pushedProviders } from './leftovers.ts';
import { KEY_UNMOVED, sealLoginKey } from './login-keys.ts';
import { findReceipt, type MutationKey, type Receipt, saveReceipt } from './receipts.ts';
import { beginTeardown, findRemnant, refuseIfRemnant } from './remnants.ts';
import { settleTeardown } from './teardown.ts';
import { makeRoomForTombstone, retainSessions } from './tombstones.ts';

const NEXT_GENERATION = sql<number>`nextval('host_generations')`;

/** A new or edited entry is not attached until someone attaches it. */
const UNATTACHED = {
  intent: 'new',
  blocked: false,
  online: false,
  watcher_id: null,
  last_attach_error: null,
  revivals: 0,
} as const;

export interface AddHost extends HostAccess {
  name: string;
  entry: Partial<HostEntry>;
  labels?: Labels;
  mutationId?: string;
}

/** Without the expected pair, the change applies to whatever is current. */
export interface Guarded {
  name: string;
  mutationId?: string;
  expectedGeneration?: number;
  expectedIncarnationId?: string;
}

export interface UpdateHost extends Guarded, HostAccess {
  entry: (current: HostEntry) => Partial<HostEntry>;
  /** Replaces the pin of one of the jump hosts that it has. */
  jumpPin?: { address: string; hostKey: string };
  keepKeys?: boolean;
}

export interface RemoveHost extends Guarded {
  uninstall?: boolean;
  keepKeys?: boolean;
}

export type HostUpdate = HostMutation & Pick<Receipt, 'wasAttached'>;

type Applied = Receipt & { ambiguous?: true };

/** Replays or applies one change, then waits for the links that it made obsolete. */
async function mutate(
  context: JobContext,
  actor: Actor,
  key: MutationKey,
  apply: (tx: Tx) => Promise<Applied>,
): Promise<HostUpdate> {
  requireScope(actor, 'hosts:write');
  checkMutationId(key.mutationId);
  let replayed = false;
  const applied = await transact(context.db, async (tx): Promise<Applied> => {
    // One lock for all names: a mutation id is unique across them, and edits are rare and short.
    await lockUntilCommit(tx, 'registry');
    if (!isWholeFleet(actor)) {
      // Checked first, so that no receipt, gate or remnant reveals a host that this token may not see.
      const host = await findHost(tx, key.name);
      if (!host || !canSee(actor, host.labels)) throw hostNotFound(key.name);
    }
    const receipt = await findReceipt(tx, key);
    replayed = receipt !== undefined;
    if (receipt) return receipt;
    const result = await apply(tx);
    if (!result.ambiguous) await saveReceipt(tx, key, result);
    return result;
  });
  const { host, remnantId, ambiguous, wasAttached } = applied;
  if (ambiguous) return { outcome: 'ambiguous', host };

  context.wakeups.publish(Topic.hosts);
  if (!remnantId) return { outcome: 'committed', host, wasAttached };
  const { state, warning } = await settleTeardown(context, actor, remnantId, replayed);
  if (state !== 'failed') return { outcome: 'committed', host, warning, wasAttached };
  const outcome = 'committed-with-teardown-failure';
  const openRemnantId = (await findRemnant(context.db, remnantId))?.former ? undefined : remnantId;
  return { outcome, host: { ...host, openRemnantId }, remnantId, warning, wasAttached };
}

function addressesOf(jumps: { address: string }[]): string[] {
  return jumps.map(({ address }) => address);
}

export async function addHost(
  context: RegistryContext,
  actor: Actor,
  given: AddHost,
): Promise<HostMutation> {
  requireScope(actor, 'hosts:write');
  requireWholeFleet(actor, 'Adding a host');
  if (given.entry.keyPath?.trim()) requireKeyPathRights(actor);
  const request = await unlockKeys({ ...given, keyPath: given.entry.keyPath });
  const name = request.name.trim();
  const { mutationId } = request;
  return mutate(context, actor, { mutationId, name, method: 'add' }, (tx) =>
    applyAdd(tx, context.sealer, actor, { ...request, name }),
  );
}

/** The change itself, for a caller that holds the registry lock and has checked the rights. */
export async function applyAdd(
  tx: Tx,
  sealer: Sealer,
  actor: Actor,
  request: AddHost,
): Promise<Applied> {
  const { name, mutationId } = request;
  checkHostName(name);
  const entry = normaliseEntry(request.entry);
  const labels = { ...checkLabels(request.labels ?? {}) };
  const hostKey = givenHostKey(request);
  const privateKey = await chooseKey(entry, request);
  const jumps = chooseJumps(sealer, name, request.jumps ?? [], []);
  await refuseIfRemnant(tx, name, 'add');

  const existing = await findHost(tx, name);
  if (existing && !existing.removed_at) {
    const same =
      isDeepStrictEqual(existing.entry, entry) &&
      (!request.jumps || isDeepStrictEqual(addressesOf(existing.jumps), addressesOf(jumps))) &&
      (!request.labels || isDeepStrictEqual(existing.labels, labels));
    if (same && mutationId === undefined) {
      return { ambiguous: true, host: await requireView(tx, actor, name) };
    }
    const next = 'Choose another name, or edit it with `drover host update`.';
    throw new DroverError('host_exists', `There is already a host named ${name}.`, next);
  }

  const { generation, count } = await tx
    .selectFrom('hosts')
    .select([NEXT_GENERATION.as('generation'), sql<number>`count(*)`.as('count')])
    .executeTakeFirstOrThrow();
  if (count >= MAX_HOSTS) {
    throw new DroverError(
      'conflict',
      `Drover holds its limit of ${MAX_HOSTS} hosts.`,
      'Remove one.',
    );
  }
  const incarnationId = randomUUID();
  await inheritKeys(tx, name, entry, incarnationId);
  await tx.deleteFrom('hosts').where('name', '=', name).execute();
  await tx
    .insertInto('hosts')
    .values({
      name,
      entry: json(entry),
      generation,
      first_generation: existing?.first_generation ?? generation,
      incarnation_id: incarnationId,
      presence_epoch: (existing?.presence_epoch ?? 0) + 1,
      labels: json(labels),
      sealed_key: privateKey ? sealLoginKey(sealer, name, privateKey) : null,
      host_key: hostKey ? json(hostKey) : null,
      jumps: json(jumps),
    })
    .execute();
  const view = await requireView(tx, actor, name);
  const data = { entry, generation, labels, jumps: view.jumps };
  await recordEvent(tx, actor, { type: 'host.added', host: name, data });
  return { host: view };
}

/** The checks that update and remove share. The host's row stays locked against new links. */
async function claimHost(tx: Tx, actor: Actor, name: string, guard: Guarded): Promise<Host> {
  if (!isHostName(name)) throw hostNotFound(name);
  await takeGateUntilCommit(tx, name, 'edit');
  await refuseIfRemnant(tx, name);
  await tx.selectFrom('hosts').select('name').where('name', '=', name).forUpdate().execute();
  const host = await requireHost(tx, actor, name);
  const { expectedGeneration = host.generation, expectedIncarnationId = host.incarnation_id } =
    guard;
  if (expectedGeneration !== host.generation || expectedIncarnationId !== host.incarnation_id) {
    throw staleGeneration(name);
  }
  return host;
}

export async function updateHost(
  context: RegistryContext,
  actor: Actor,
  given: UpdateHost,
): Promise<HostUpdate> {
  requireScope(actor, 'hosts:write');
  const { keyPath } = given.entry({ address: '' });
  if (keyPath?.trim() && given.passphrase) requireKeyPathRights(actor);
  const request = await unlockKeys({ ...given, keyPath });
  const name = request.name.trim();
  const { mutationId } = request;
  return mutate(context, actor, { mutationId, name, method: 'update' }, (tx) =>
    applyUpdate(tx, context.sealer, actor, { ...request, name }),
  );
}

/** For a caller that holds the registry lock, and settles the teardown after its commit. */
export async function applyUpdate(
  tx: Tx,
  sealer: Sealer,
  actor: Actor,
  request: UpdateHost,
): Promise<Applied> {
  const { name } = request;
  const host = await claimHost(tx, actor, name, request);
  const entry = normaliseEntry(request.entry(host.entry));
  requireLoginRights(actor, host.entry, entry, request);
  const sameMachine = isSameMachine(host.entry, entry);
  const hostKey = choosePin(request, host.host_key);
  const privateKey = await chooseKey(entry, request, host.entry);
  const chain = request.jumps ? chooseJumps(sealer, name, request.jumps, host.jumps) : host.jumps;
  const jumps = request.jumpPin ? withJumpPin(chain, request.jumpPin) : chain;

  await tx
    .updateTable('hosts')
    .set({
      ...UNATTACHED,
      entry: json(entry),
      generation: NEXT_GENERATION,
      sealed_key:
        typeof privateKey === 'string' ? sealLoginKey(sealer, name, privateKey) : privateKey,
      host_key: hostKey ? json(hostKey) : null,
      jumps: json(jumps),
      ...KEY_UNMOVED,
      facts: json(sameMachine ? { ...host.facts, binary: undefined } : {}),
    })
    .where('name', '=', name)
    .execute();
  const mayHaveMoved = privateKey !== undefined || changesRoute(host, entry, jumps);
  const left = mayHaveMoved && !request.keepKeys ? await leftByRepointing(tx, host) : NO_LEFTOVERS;
  if (mayHaveMoved) {
    // It may be another hub now, which has none of the keys that were pushed.
    await tx
      .updateTable('credential_deliveries')
      .set({ revision: null })
      .where('host', '=', name)
      .execute();
  }
  const view = await requireView(tx, actor, name);
  const data = { entry, generation: view.generation, hostKey: view.hostKey, jumps: view.jumps };
  await recordEvent(tx, actor, { type: 'host.updated', host: name, data });
  const wasAttached = host.intent === 'attached' || host.blocked;
  return { host: view, remnantId: await beginTeardown(tx, host, view, left), wasAttached };
}

/** Pins a key of the host or of one of its jump hosts. It is an update, so old links close. */
export function trustHost(
  context: RegistryContext,
  actor: Actor,
  { hostKey, jump, ...guard }: TrustHostBody & { name: string },
): Promise<HostUpdate> {
  if (hostKey.trim() === '') throw invalidField('hostKey', 'is required');
  const pin = jump === undefined ? { hostKey } : { jumpPin: { address: jump, hostKey } };
  return updateHost(context, actor, { ...guard, ...pin, entry: (current) => current });
}

export function removeHost(
  context: JobContext,
  actor: Actor,
  request: RemoveHost,
): Promise<HostMutation> {
  const name = request.name.trim();
  const { mutationId } = request;
  return mutate(context, actor, { mutationId, name, method: 'remove' }, (tx) =>
    applyRemove(tx, actor, { ...request, name }),
  );
}

/** For a caller that holds the registry lock, and settles the teardown after its commit. */
export async function applyRemove(tx: Tx, actor: Actor, request: RemoveHost): Promise<Applied> {
  const { name, uninstall = false, keepKeys = false } = request;
  if (uninstall) requireScope(actor, 'hosts:operate');
  const host = await claimHost(tx, actor, name, request);
  await makeRoomForTombstone(tx);
  const isUnused = await leaveUndecidedMachine(tx, name, keepKeys);
  const left = keepKeys
    ? NO_LEFTOVERS
    : leftByRemoval(host, isUnused ? [] : await pushedProviders(tx, name));
  const logsIn = uninstall || left.withdraw;
  await tx
    .updateTable('hosts')
    .set({
      ...UNATTACHED,
      ...(await retainSessions(tx, name)),
      removed_at: NOW,
      presence_epoch: host.presence_epoch + 1,
      // The clean-up needs the key. It is erased when the remnant clears.
      sealed_key: logsIn ? host.sealed_key : null,
      jumps: json(logsIn ? host.jumps : []),
    })
    .where('name', '=', name)
    .execute();
  await tx.deleteFrom('cordons').where('host', '=', name).execute();
  await tx.deleteFrom('plans').where('host', '=', name).execute();
  if (!keepKeys || isUnused) await forgetPushes(tx, name);
  await tx
    .updateTable('installation')
    .set({ default_host: null })
    .where('default_host', '=', name)
    .execute();
  await recordEvent(tx, actor, { type: 'host.removed', host: name, data: { uninstall, keepKeys } });
  const view = await requireView(tx, actor, name);
  return { host: view, remnantId: await beginTeardown(tx, host, view, { ...left, uninstall }) };
}
