import { sql } from 'kysely';
import { type Actor, canSee, requireScope, SYSTEM } from '#api/actor';
import { DroverError, explain, hasCode, invalidRequest } from '#api/error';
import { fieldError } from '#api/field-errors';
import {
  type Attestation,
  ATTESTATION_STATEMENT,
  type RemnantRetry,
  type RemnantView,
} from '#api/hosts';
import { recordEvent } from '#events/log';
import { transact, type Db } from '#store/database';
import type { Store } from '#store/store';
import { fromNow, NOW, storable } from '#store/values';
import type { Job, JobKind } from '#work/jobs';
import { wasInterrupted } from '#work/queue';
import type { Timer } from '#work/worker';
import { Topic, type JobContext } from './context.ts';
import { busyTransient, takeGateUntilCommit } from './gate.ts';
import { findHost, viewHost } from './hosts.ts';
import {
  CLEAN_UP_TIMEOUT_MS,
  clearRemnant,
  CONFIRM_WAIT_MS,
  findRemnant,
  needsCleaning,
  type Remnant,
  unconfirmedLinks,
  unconfirmedReason,
  viewRemnant,
} from './remnants.ts';

const RETRY_BATCH = 20;
const IS_DUE = sql<boolean>`cleared_at is null and retry_at <= ${NOW}`;
const RFC_3339 = /^\d{4}-\d\d-\d\d[Tt]\d\d:\d\d:\d\d(\.\d{1,9})?([Zz]|[+-]\d\d:\d\d)$/;

/** Cleans the machine that a remnant is about. Its result is a warning for the caller. */
export const CLEAN_UP: JobKind<{ remnantId: string }, string | undefined> = {
  name: 'clean-up',
  timeoutMs: CLEAN_UP_TIMEOUT_MS,
};

/** Takes an open remnant's teardown further, with nobody waiting. */
export const RETRY_TEARDOWN: JobKind<{ remnantId: string }, void> = {
  name: 'retry-teardown',
  timeoutMs: CLEAN_UP_TIMEOUT_MS,
};

type CleanUp = () => Promise<string | undefined>;

export interface Teardown {
  /** `waiting` means that it is not yet known whether the edited entry leads to another machine. */
  state: 'done' | 'waiting' | 'failed';
  warning?: string;
}

async function noteFailure(db: Db, remnant: Remnant, reason: string): Promise<void> {
  await db
    .updateTable('remnants')
    .set({ reason: storable(reason) })
    .where('id', '=', remnant.id)
    .execute();
}

/** False if the old entry's links outlast `waitMs`. */
async function confirmLinks(store: Store, remnant: Remnant, waitMs: number): Promise<boolean> {
  const { db, wakeups } = store;
  let links: { name: string }[] = [];
  await wakeups.until(Topic.links(remnant.host), waitMs, async () => {
    links = await unconfirmedLinks(db, remnant.host, remnant.generation);
    return links.length === 0 || undefined;
  });
  if (links.length > 0) await noteFailure(store.db, remnant, unconfirmedReason(links));
  return links.length === 0;
}

/** Throws if the failure leaves pushed keys or an install behind. Otherwise it is only a warning. */
async function judgeFailure(
  db: Db,
  actor: Actor,
  id: string,
  error: unknown,
): Promise<string | undefined> {
  const remnant = await findRemnant(db, id);
  if (!remnant || hasCode(error, 'host_busy_transient', 'store_unavailable')) throw error;
  const { providers, uninstall, uninstalled, undecided, machine, host } = remnant;
  const address = machine?.entry.address ?? remnant.host_view.address;
  if (providers.length > 0 || undecided || (uninstall && !uninstalled)) {
    const left =
      providers.length > 0
        ? `The keys that Drover pushed (${providers.join(', ')}) are still on ${address}.`
        : `The ${uninstall ? 'uninstall' : 'clean-up'} failed:`;
    const cause = hasCode(error, 'host_command_failed', 'hub_unavailable')
      ? explain(error)
      : (error as Error).message;
    await noteFailure(db, remnant, `${left} ${cause}`);
    throw error;
  }
  // A machine that is gone for good, and holds no secret, must not keep its name from being used.
  await db.updateTable('remnants').set({ withdraw: false }).where('id', '=', id).execute();
  const { sealed_key: uploaded } = machine ? remnant : ((await findHost(db, host)) ?? remnant);
  if (uploaded) return undefined;
  const reason = storable((error as Error).message);
  await transact(db, (tx) =>
    recordEvent(tx, actor, { type: 'ssh_key.left', host, data: { address, reason } }),
  );
  return `Drover's key may still be in authorized_keys on ${address}; take it out by hand. ${reason}`;
}

/** Continues a teardown as far as possible, and clears its remnant if it finishes. */
async function advance(
  context: JobContext,
  actor: Actor,
  remnant: Remnant,
  waitMs: number,
  cleanUp: CleanUp = () =>
    context.jobs
      .run(CLEAN_UP, actor, remnant.host, { remnantId: remnant.id })
      .catch((error: unknown) => judgeFailure(context.db, actor, remnant.id, error)),
): Promise<Teardown> {
  const { db } = context;
  const { id } = remnant;
  if (remnant.machine && !remnant.former) {
    if (!(await confirmLinks(context, remnant, waitMs))) return { state: 'failed' };
    await db.updateTable('remnants').set({ former: true }).where('id', '=', id).execute();
  }
  let warning: string | undefined;
  if (needsCleaning(remnant)) {
    warning = await cleanUp();
    const now = await findRemnant(db, id);
    if (now && needsCleaning(now)) {
      if (warning) await noteFailure(context.db, remnant, warning);
      return { state: 'waiting', warning };
    }
  }
  if (!(await confirmLinks(context, remnant, waitMs))) return { state: 'failed', warning };
  await transact(db, (tx) => clearRemnant(tx, actor, remnant));
  return { state: 'done', warning };
}

/** Finishes what an update or remove began. Unless that is done, it is now an open remnant. */
export async function settleTeardown(
  context: JobContext,
  actor: Actor,
  id: string,
  isReplay: boolean,
): Promise<Teardown> {
  const { db, wakeups, timing } = context;
  if (isReplay) {
    // The first caller may still be working on it, so this waits and returns the same result.
    const state = await wakeups.until(Topic.hosts, CLEAN_UP_TIMEOUT_MS, async () => {
      const remnant = await findRemnant(db, id);
      if (!remnant || remnant.cleared_at) return 'done' as const;
      if (!remnant.open) return undefined;
      return remnant.former && remnant.undecided ? ('waiting' as const) : ('failed' as const);
    });
    return { state: state ?? 'failed' };
  }

  const remnant = await findRemnant(db, id);
  if (!remnant) return { state: 'done' };
  const teardown = await advance(context, actor, remnant, CONFIRM_WAIT_MS).catch((): Teardown => ({
    state: 'failed',
  }));
  if (teardown.state !== 'done') {
    await transact(db, async (tx) => {
      const { numUpdatedRows } = await tx
        .updateTable('remnants')
        .set({ opens_at: NOW, retry_at: fromNow(timing.leaseMs) })
        .where('id', '=', id)
        .executeTakeFirstOrThrow();
      if (numUpdatedRows === 0n) return;
      const data = { remnantId: id, seam: remnant.seam };
      await recordEvent(tx, actor, { type: 'remnant.opened', host: remnant.host, data });
    });
  }
  wakeups.publish(Topic.hosts);
  return teardown;
}

async function requireRemnant(db: Db, actor: Actor, id: string): Promise<Remnant> {
  if (id === '') throw invalidRequest('remnantId is required.');
  const remnant = await findRemnant(db, id);
  const host = remnant && (await findHost(db, remnant.host));
  if (remnant && canSee(actor, host?.labels ?? {})) return remnant;
  throw new DroverError(
    'remnant_not_found',
    'There is no such remnant, or it was cleared long ago.',
    '`drover remnant list` shows those that are known.',
    { remnantId: id.slice(0, 128) },
  );
}

export async function retryTeardown(
  context: JobContext,
  actor: Actor,
  id: string,
): Promise<RemnantRetry> {
  requireScope(actor, 'hosts:write');
  const remnant = await requireRemnant(context.db, actor, id);
  let outcome: RemnantRetry['outcome'] = 'already-cleared';
  if (!remnant.cleared_at) {
    if (!remnant.open) throw busyTransient(remnant.host, 'an update or remove is finishing');
    const done = await advance(context, actor, remnant, CONFIRM_WAIT_MS).then(
      ({ state }) => state === 'done',
      (error: unknown) => {
        if (hasCode(error, 'host_unreachable', 'timed_out')) return false;
        throw error;
      },
    );
    outcome = done ? 'teardown-complete' : 'committed-with-teardown-failure';
  }
  // A newer host with the same name has nothing to do with this remnant.
  const now = await viewHost(context.db, actor, remnant.host);
  const sameEntry =
    now?.incarnationId === remnant.incarnation_id && now.removed === remnant.host_view.removed;
  return {
    outcome,
    remnant: viewRemnant(await requireRemnant(context.db, actor, id)),
    host: sameEntry ? now : remnant.host_view,
  };
}

function checkAttestation({ operator, statement, observedAt }: Attestation): Attestation {
  if (statement !== ATTESTATION_STATEMENT) {
    throw invalidRequest(`The statement must be exactly "${ATTESTATION_STATEMENT}".`);
  }
  if (operator.trim() === '' || operator.length > 256) {
    throw invalidRequest('The operator takes 1 to 256 characters.', 'Name who checked.');
  }
  if (!RFC_3339.test(observedAt) || Number.isNaN(Date.parse(observedAt))) {
    throw fieldError(
      'observedAt',
      'observedAt must be an RFC 3339 time, such as 2026-01-31T09:30:00Z.',
    );
  }
  return { operator: operator.trim(), statement, observedAt };
}

/** Clears a remnant because an operator attests that nothing of it is left. The attestation is logged. */
export async function recoverTeardown(
  db: Db,
  actor: Actor,
  id: string,
  attestation: Attestation,
): Promise<RemnantView> {
  requireScope(actor, 'hosts:write');
  const remnant = await requireRemnant(db, actor, id);
  if (remnant.cleared_at) return viewRemnant(remnant);
  await transact(db, async (tx) => {
    await takeGateUntilCommit(tx, remnant.host, 'teardown');
    const checked = checkAttestation(attestation);
    if (!remnant.open) throw busyTransient(remnant.host, 'an update or remove is finishing');
    const live = (await unconfirmedLinks(tx, remnant.host, remnant.generation)).find(
      (link) => link.alive,
    );
    if (live) {
      throw new DroverError(
        'conflict',
        `Replica ${live.name} holds a live lease, and still has its link.`,
        'Stop that replica, or wait for its lease to lapse, then try again.',
      );
    }
    await clearRemnant(tx, actor, remnant, checked);
  });
  return viewRemnant(await requireRemnant(db, actor, id));
}

export async function runTeardownRetry(
  context: JobContext,
  { actor, input: { remnantId }, signal }: Job<{ remnantId: string }>,
  cleanUp: CleanUp,
): Promise<void> {
  const remnant = await findRemnant(context.db, remnantId);
  if (!remnant || remnant.cleared_at) return;
  await advance(context, actor, remnant, 0, () =>
    cleanUp().catch((error: unknown) => {
      if (wasInterrupted(error, signal)) throw error;
      return judgeFailure(context.db, actor, remnantId, error);
    }),
  );
}

/** Retries each open remnant that is due. The wait grows with its age, if a machine is to be cleaned. */
async function retryDueRemnants(context: JobContext): Promise<void> {
  const { db, timing } = context;
  const due = await db
    .updateTable('remnants')
    .set({
      retry_at: sql<Date>`greatest(${fromNow(timing.leaseMs)}, ${NOW} + case
        when (withdraw or uninstall and not uninstalled) and (former or machine is null)
        then least(${NOW} - created_at, interval '1 hour')
        else interval '0' end)`,
    })
    .where('id', 'in', (query) =>
      query
        .selectFrom('remnants')
        .select('id')
        .where(IS_DUE)
        .limit(RETRY_BATCH)
        .forUpdate()
        .skipLocked(),
    )
    .returning('id')
    .execute();

  for (const { id } of due) {
    const remnant = await findRemnant(db, id);
    if (!remnant) continue;
    // Only the work on the machine is a job, so a remnant that waits for links clears without Redis.
    const job = { actor: SYSTEM, host: remnant.host, input: { remnantId: id }, key: id };
    await advance(context, SYSTEM, remnant, 0, () =>
      context.jobs.enqueue(RETRY_TEARDOWN, job).then(() => undefined),
    );
  }
}

export function remnantTimer(context: JobContext): Timer {
  const when = sql<boolean>`exists (select from remnants where ${IS_DUE})`;
  return { name: 'remnants', when, run: () => retryDueRemnants(context) };
}
