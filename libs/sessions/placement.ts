import { randomUUID } from 'node:crypto';
import { sql } from 'kysely';
import type { Pin } from '#access/idempotency';
import { type Actor, type Labels, requireScope } from '#api/actor';
import { DroverError, hasCode, invalidRequest, outcomeUnknown } from '#api/error';
import { formatSelector, parseSelector } from '#api/labels';
import type { StartedSession, StartSessionBody } from '#api/sessions';
import { parseRef } from '#appwire/refs';
import { IS_ATTACHED } from '#fleet/hosts';
import { type Db, lockUntilCommit, transact, type Tx } from '#store/database';
import { fromNow, json, NOW, storable } from '#store/values';
import { type SessionServices, startSession } from './sessions.ts';

/** How long a start counts against its host if its replica dies. */
const STARTING_MS = 60_000;
/** How long a new session counts as active before its first turn. */
const SETTLING_MS = 5_000;

const IS_OPEN = sql<boolean>`(${IS_ATTACHED} and not exists (
  select from cordons where cordons.host = hosts.name))`;
const LIVE_SESSIONS = sql`from sessions where sessions.host = hosts.name and live and not subagent
  and sessions.incarnation_id = hosts.incarnation_id`;
const LOAD = sql`(select count(*) ${LIVE_SESSIONS} and status = 'active')
  + (select count(*) from placements where placements.host = hosts.name and not exists (
    select from sessions where sessions.host = hosts.name and sessions.id = session_id
    and (status = 'active' or not live)))`;

function matching(tx: Tx, actor: Actor, selector: Labels) {
  return tx
    .selectFrom('hosts')
    .where('removed_at', 'is', null)
    .where(sql<boolean>`labels @> ${json(selector)}::jsonb`)
    .where(sql<boolean>`labels @> ${json(actor.selector)}::jsonb`);
}

async function noHost(tx: Tx, actor: Actor, selector: Labels): Promise<DroverError> {
  const { all, attached } = await matching(tx, actor, selector)
    .select(sql<number>`count(*)`.as('all'))
    .select(sql<number>`count(*) filter (where ${IS_ATTACHED})`.as('attached'))
    .executeTakeFirstOrThrow();
  const labels = formatSelector(selector) || 'the selector';
  const data = { mutationOutcome: 'notAccepted' };
  if (all === 0) {
    const next = '`drover host list` shows the labels.';
    return new DroverError('host_not_found', `No host matches ${labels}.`, next, data);
  }
  return new DroverError(
    'action_unavailable',
    `No host that matches ${labels} takes new sessions: ${attached} cordoned, ${all - attached} not online.`,
    'Uncordon or attach one.',
    data,
  );
}

/** One choice at a time, each counting those before it, so that simultaneous starts spread. */
function place(db: Db, actor: Actor, selector: Labels): Promise<{ id: string; host: string }> {
  return transact(db, async (tx) => {
    await lockUntilCommit(tx, 'placement');
    await tx.deleteFrom('placements').where('expires_at', '<', NOW).execute();
    const host = await matching(tx, actor, selector)
      .select('name')
      .where(IS_OPEN)
      .orderBy(LOAD)
      .orderBy(sql`(select count(*) ${LIVE_SESSIONS})`)
      .orderBy('name')
      .limit(1)
      .executeTakeFirst();
    if (!host) throw await noHost(tx, actor, selector);
    return tx
      .insertInto('placements')
      .values({ host: host.name, expires_at: fromNow(STARTING_MS) })
      .returning(['id', 'host'])
      .executeTakeFirstOrThrow();
  });
}

async function settle(db: Db, id: string, ref: string | undefined): Promise<void> {
  const session_id = ref && storable(parseRef(ref)?.id ?? '');
  await db
    .updateTable('placements')
    .set({ session_id, expires_at: ref ? fromNow(SETTLING_MS) : NOW })
    .where('id', '=', id)
    .execute()
    // The row then expires later, which only skews the next choices.
    .catch(() => {});
}

function mayHaveStarted(host: string, cause: string): DroverError {
  return outcomeUnknown(
    `${cause} The session may have started on ${host}.`,
    `Look for it with \`drover session list --host ${host}\`. To start another, use a new key.`,
    { host },
  );
}

/** A host cannot tell a start from its retry, so only the attempt that chose the host may send one. */
async function claimHost(host: string | undefined, pin: Pin | undefined): Promise<void> {
  const mine = host && `${host} ${randomUUID()}`;
  const first = await pin?.(mine);
  if (first === undefined || first === mine) return;
  throw mayHaveStarted(first.split(' ')[0] ?? '', 'An earlier attempt left no answer.');
}

/** Starts a session on the host that the body names, or on the least busy that it selects. */
export async function placeSession(
  services: SessionServices,
  actor: Actor,
  { selector, ...body }: StartSessionBody,
  pin?: Pin,
): Promise<StartedSession> {
  if (selector === undefined) return startSession(services, actor, body);
  requireScope(actor, 'sessions:write');
  if (body.host !== undefined)
    throw invalidRequest('host and selector are both given.', 'Give one.');
  // Before the choice too, whose refusal would say that nothing had started.
  await claimHost(undefined, pin);
  const { db } = services.fleet;
  const { id, host } = await place(db, actor, parseSelector(selector));
  let started: StartedSession | undefined;
  try {
    await claimHost(host, pin);
    started = await startSession(services, actor, { ...body, host }).catch((error: unknown) => {
      throw hasCode(error, 'outcome_unknown') ? mayHaveStarted(host, error.message) : error;
    });
    return started;
  } finally {
    await settle(db, id, started?.ref);
  }
}
