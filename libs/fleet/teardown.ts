import { sql } from 'kysely';
import { type Actor, canSee, requireScope, SYSTEM } from '#api/actor';
import { DroverError, hasCode, invalidRequest } from '#api/error';
import {
  type Attestation,
  ATTESTATION_STATEMENT,
  type RemnantRetry,
  type RemnantView,
} from '#api/hosts';
import { recordEvent } from '#events/log';
import { transact } from '#store/database';
import { fromNow, NOW, storable } from '#store/values';
import { type Fleet, Topic } from './context.ts';
import { busyTransient, takeGateUntilCommit, withGate } from './gate.ts';
import { findHost, viewHost } from './hosts.ts';
import type { JobKind } from './jobs.ts';
import {
  clearRemnant,
  CONFIRM_WAIT_MS,
  findRemnant,
  type Remnant,
  unconfirmedLinks,
  unconfirmedReason,
  UNINSTALL_TIMEOUT_MS,
  viewRemnant,
} from './remnants.ts';

const RETRY_BATCH = 20;
const RFC_3339 = /^\d{4}-\d\d-\d\d[Tt]\d\d:\d\d:\d\d(\.\d{1,9})?([Zz]|[+-]\d\d:\d\d)$/;

/** Marks the remnant `uninstalled` once the host is clean. */
export const UNINSTALL: JobKind<{ remnantId: string }, void> = {
  name: 'uninstall',
  timeoutMs: UNINSTALL_TIMEOUT_MS,
};

async function noteFailure({ db }: Fleet, remnant: Remnant, reason: string): Promise<void> {
  await db
    .updateTable('remnants')
    .set({ reason: storable(reason) })
    .where('id', '=', remnant.id)
    .execute();
}

/** Clears the remnant once its links are gone. False if they outlast `waitMs`. */
async function confirmLinks(
  fleet: Fleet,
  actor: Actor,
  remnant: Remnant,
  waitMs: number,
): Promise<boolean> {
  const { db, wakeups } = fleet;
  let links: { name: string }[] = [];
  await wakeups.until(Topic.links(remnant.host), waitMs, async () => {
    links = await unconfirmedLinks(db, remnant.host, remnant.generation);
    return links.length === 0 || undefined;
  });
  if (links.length > 0) await noteFailure(fleet, remnant, unconfirmedReason(links));
  else await transact(db, (tx) => clearRemnant(tx, actor, remnant));
  return links.length === 0;
}

async function uninstall(fleet: Fleet, actor: Actor, remnant: Remnant): Promise<void> {
  if (!remnant.uninstall || remnant.uninstalled) return;
  try {
    await fleet.jobs.run(UNINSTALL, actor, remnant.host, { remnantId: remnant.id });
  } catch (error) {
    if (!hasCode(error, 'host_busy_transient')) {
      await noteFailure(fleet, remnant, `The uninstall failed: ${(error as Error).message}`);
    }
    throw error;
  }
}

/** Finishes what an update or remove began. False means that it is now an open remnant. */
export async function settleTeardown(
  fleet: Fleet,
  actor: Actor,
  id: string,
  isReplay: boolean,
): Promise<boolean> {
  const { db, wakeups, timing } = fleet;
  if (isReplay) {
    // The first caller may still be at work, and its verdict is the one to repeat.
    const verdict = await wakeups.until(Topic.hosts, UNINSTALL_TIMEOUT_MS, async () => {
      const remnant = await findRemnant(db, id);
      if (!remnant || remnant.cleared_at) return true;
      return remnant.open ? false : undefined;
    });
    return verdict ?? false;
  }

  const remnant = await findRemnant(db, id);
  if (!remnant) return true;
  const done = await uninstall(fleet, actor, remnant).then(
    () => confirmLinks(fleet, actor, remnant, CONFIRM_WAIT_MS),
    () => false,
  );
  if (!done) {
    await transact(db, async (tx) => {
      await tx
        .updateTable('remnants')
        .set({ opens_at: NOW, retry_at: fromNow(timing.leaseMs) })
        .where('id', '=', id)
        .execute();
      const data = { remnantId: id, seam: remnant.seam };
      await recordEvent(tx, actor, { type: 'remnant.opened', host: remnant.host, data });
    });
  }
  wakeups.publish(Topic.hosts);
  return done;
}

async function requireRemnant({ db }: Fleet, actor: Actor, id: string): Promise<Remnant> {
  if (id === '') throw invalidRequest('remnantId is required.');
  const remnant = await findRemnant(db, id);
  const host = remnant && (await findHost(db, remnant.host));
  if (remnant && canSee(actor, host?.labels ?? {})) return remnant;
  throw new DroverError(
    'remnant_not_found',
    'There is no such remnant, or it was cleared more than 7 days ago.',
    '`drover remnant list` shows those that are known.',
    { remnantId: id.slice(0, 128) },
  );
}

export async function retryTeardown(fleet: Fleet, actor: Actor, id: string): Promise<RemnantRetry> {
  requireScope(actor, 'hosts:write');
  const remnant = await requireRemnant(fleet, actor, id);
  let outcome: RemnantRetry['outcome'] = 'already-cleared';
  if (!remnant.cleared_at) {
    if (!remnant.open) throw busyTransient(remnant.host, 'an update or remove is finishing');
    const want = { host: remnant.host, purpose: 'teardown' };
    const done = await uninstall(fleet, actor, remnant).then(
      () => withGate(fleet, want, () => confirmLinks(fleet, actor, remnant, CONFIRM_WAIT_MS)),
      (error: unknown) => {
        if (hasCode(error, 'host_unreachable', 'timed_out')) return false;
        throw error;
      },
    );
    outcome = done ? 'teardown-complete' : 'committed-with-teardown-failure';
  }
  // A newer incarnation of the name is none of this remnant's business.
  const now = await viewHost(fleet.db, actor, remnant.host);
  const sameEntry =
    now?.incarnationId === remnant.incarnation_id && now.removed === remnant.host_view.removed;
  return {
    outcome,
    remnant: viewRemnant(await requireRemnant(fleet, actor, id)),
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
    throw invalidRequest('observedAt must be an RFC 3339 time, such as 2026-01-31T09:30:00Z.');
  }
  return { operator: operator.trim(), statement, observedAt };
}

/** Clears a remnant on an operator's word that nothing of it is left. The word is logged. */
export async function recoverTeardown(
  fleet: Fleet,
  actor: Actor,
  id: string,
  attestation: Attestation,
): Promise<RemnantView> {
  requireScope(actor, 'hosts:write');
  const remnant = await requireRemnant(fleet, actor, id);
  if (remnant.cleared_at) return viewRemnant(remnant);
  await transact(fleet.db, async (tx) => {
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
  return viewRemnant(await requireRemnant(fleet, actor, id));
}

/** Retries each open remnant that is due. The wait grows with its age, most for an uninstall. */
export async function retryDueRemnants(fleet: Fleet): Promise<void> {
  const { db, timing } = fleet;
  const due = await db
    .updateTable('remnants')
    .set({
      retry_at: sql<Date>`greatest(${fromNow(timing.leaseMs)}, ${NOW} + case
        when uninstall and not uninstalled then least(${NOW} - created_at, interval '1 hour')
        else interval '0' end)`,
    })
    .where('id', 'in', (query) =>
      query
        .selectFrom('remnants')
        .select('id')
        .where('cleared_at', 'is', null)
        .where('retry_at', '<=', NOW)
        .limit(RETRY_BATCH)
        .forUpdate()
        .skipLocked(),
    )
    .returning('id')
    .execute();

  for (const { id } of due) {
    const remnant = await findRemnant(db, id);
    if (!remnant) continue;
    // A failure is already written on the remnant, and the next round tries again.
    void uninstall(fleet, SYSTEM, remnant)
      .then(() => confirmLinks(fleet, SYSTEM, remnant, 0))
      .catch(() => {});
  }
}
