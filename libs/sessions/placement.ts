import { randomUUID } from 'node:crypto';
import { sql } from 'kysely';
import type { Pin } from '#access/idempotency';
import { type Actor, type Labels, requireScope } from '#api/actor';
import { DroverError, type ErrorCode, hasCode, isAboutHost, outcomeUnknown } from '#api/error';
import { bothGiven } from '#api/field-errors';
import { formatSelector, parseSelector } from '#api/labels';
import type { StartedSession, StartSessionBody } from '#api/sessions';
import { parseRef } from '#appwire/refs';
import { IS_ATTACHED } from '#hosts/hosts';
import { type Db, lockUntilCommit, transact, type Tx } from '#store/database';
import { fromNow, json, NOW, storable } from '#store/values';
import type { SessionServices } from './sessions.ts';
import { directoryOn, startSession } from './start.ts';

/** How long a start counts against its host if its replica dies. */
const STARTING_MS = 60_000;
/** How long a new session counts as active before its first turn. */
const SETTLING_MS = 5_000;
/** No further host is asked after this long. */
const TRYING_MS = 60_000;
const PING_MS = 5_000;
const MAX_QUOTED_REFUSALS = 5;
/** Errors that a hub returns before it starts anything: it lacks the agent, a free slot or the directory. */
const REFUSALS: readonly ErrorCode[] = [
  'action_unavailable',
  'hub_launch_failed',
  'invalid_request',
  'host_unsupported',
  'host_not_found',
];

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
function place(
  db: Db,
  actor: Actor,
  selector: Labels,
  tried: string[],
): Promise<{ id: string; host: string } | undefined> {
  return transact(db, async (tx) => {
    await lockUntilCommit(tx, 'placement');
    await tx.deleteFrom('placements').where('expires_at', '<', NOW).execute();
    const host = await matching(tx, actor, selector)
      .select('name')
      .where(IS_OPEN)
      .where(sql<boolean>`name <> all(${tried}::text[])`)
      .orderBy(LOAD)
      .orderBy(sql`(select count(*) ${LIVE_SESSIONS})`)
      .orderBy('name')
      .limit(1)
      .executeTakeFirst();
    if (!host && tried.length > 0) return undefined;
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

/**
 * A host cannot deduplicate starts, so only the first attempt may send one. Returns a function that records each host
 * before it is asked, so that a retry can say which it was.
 */
function hostClaims(pin: Pin | undefined): (host?: string) => Promise<void> {
  const attempt = randomUUID();
  let last: string | undefined;
  return async (host) => {
    const mine = host && `${host} ${attempt}`;
    const first = await pin?.(mine, last);
    last = mine;
    if (first === undefined || first === mine) return;
    throw mayHaveStarted(first.split(' ')[0] ?? '', 'An earlier attempt left no answer.');
  };
}

/** Whether it is certain that the host started nothing. Any doubt means no. */
function isRefusal(error: unknown): error is DroverError {
  // A start that fails halfway names the session that it made.
  if (!(error instanceof DroverError) || error.data?.createdRef !== undefined) return false;
  const outcome = error.data?.mutationOutcome;
  return outcome === undefined ? REFUSALS.includes(error.code) : outcome === 'notAccepted';
}

/** A `DroverError` is this host's refusal, after which another host may be asked. */
async function startOn(
  services: SessionServices,
  actor: Actor,
  host: string,
  body: StartSessionBody,
): Promise<StartedSession | DroverError> {
  // A frozen hub counts as online for up to 40 s. A start that was sent to it could not be tried elsewhere.
  if (await services.links.current(host)?.isSilentFor(PING_MS)) {
    const message = `Its hub answered no ping within ${PING_MS / 1000} s.`;
    return new DroverError('hub_unavailable', message, 'Try again.');
  }
  const cwd = await directoryOn(services, actor, host, body.cwd).catch((error: unknown) => {
    if (isAboutHost(error)) return error;
    throw error;
  });
  if (cwd instanceof DroverError) return cwd;
  return startSession(services, actor, { ...body, host, cwd }).catch((error: unknown) => {
    if (isRefusal(error)) return error;
    throw hasCode(error, 'outcome_unknown') ? mayHaveStarted(host, error.message) : error;
  });
}

function allRefused(refusals: Map<string, DroverError>, isOutOfTime: boolean): DroverError {
  const errors = [...refusals.values()];
  const [first] = errors as [DroverError];
  const isAlike = errors.every(({ code }) => code === first.code);
  // A retryable error is preferred, so that a caller which waits out outages does so here too.
  const brief = errors.find((error) => hasCode(error, 'hub_unavailable', 'too_many_requests'));
  const quoted = [...refusals].slice(0, MAX_QUOTED_REFUSALS);
  const parts = [
    isOutOfTime
      ? `No host took the session within ${TRYING_MS / 1000} s.`
      : 'Every open host that matches refused the session.',
    ...quoted.map(([host, { message }]) => `${host}: ${message}`),
    ...(refusals.size > quoted.length ? [`${refusals.size - quoted.length} more refused.`] : []),
  ];
  return new DroverError(
    isAlike ? first.code : (brief?.code ?? 'action_unavailable'),
    parts.join(' '),
    isAlike ? first.next : 'Correct one of these, or use another selector.',
    { mutationOutcome: 'notAccepted' },
  );
}

/** Starts a session on the host that the body names, or on the least busy match that takes it. */
export async function placeSession(
  services: SessionServices,
  actor: Actor,
  { selector: given, ...body }: StartSessionBody,
  pin?: Pin,
): Promise<StartedSession> {
  if (given === undefined) return startSession(services, actor, body);
  requireScope(actor, 'sessions:write');
  if (body.host !== undefined) throw bothGiven('host', 'selector');
  const claim = hostClaims(pin);
  // Also checked before choosing a host, because a failure to choose would wrongly say that nothing had started.
  await claim();
  const { db } = services;
  const selector = parseSelector(given);
  const refusals = new Map<string, DroverError>();
  const deadline = performance.now() + TRYING_MS;
  while (performance.now() < deadline) {
    const placement = await place(db, actor, selector, [...refusals.keys()]);
    if (!placement) throw allRefused(refusals, false);
    let ref: string | undefined;
    try {
      await claim(placement.host);
      const outcome = await startOn(services, actor, placement.host, body);
      if (!(outcome instanceof DroverError)) {
        ({ ref } = outcome);
        return outcome;
      }
      refusals.set(placement.host, outcome);
    } finally {
      await settle(db, placement.id, ref);
    }
  }
  throw allRefused(refusals, true);
}
