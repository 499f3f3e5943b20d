import { randomBytes, randomUUID } from 'node:crypto';
import { sql } from 'kysely';
import type { Actor } from '#api/actor';
import { DroverError, hasCode } from '#api/error';
import type { EventType } from '#api/event-types';
import { backoff, coalesce, pause } from '#async/repeat';
import { saveOwner } from '#directory/session-owners';
import { lockUntilCommit, transact, type Tx } from '#store/database';
import { fromNow, json } from '#store/values';
import type { RelayContext } from './context.ts';

const MAX_UNWRITTEN = 10_000;
/** Extra room for calls that only stop work, which must stay possible when the buffer is full. */
const RESERVE = 1000;
const BATCH = 200;
const MAX_RETRY_MS = 2_000;
const ANSWER_WAIT_MS = 1_000;
const CLOSE_WAIT_MS = 5_000;

export interface AuditEvent {
  type: EventType;
  host: string;
  /** Names and ids only: never a prompt, a command or a file's content. */
  data: { method: string; ref?: string; mutationId?: string; [field: string]: unknown };
  /** The id of the session that the call made, which its actor then owns. */
  madeId?: string;
  /** The host had applied this mutation before, so it is written only if no event has it yet. */
  isReplay?: boolean;
}

interface Entry extends AuditEvent {
  actor: Actor;
  requestId: string;
  /** Chosen here, so that a write whose commit got no answer can be repeated. */
  mark: string;
  heardAt: number;
}

function mutationKey({ method, ref, mutationId }: Record<string, unknown>): string {
  return JSON.stringify([method, ref, mutationId]);
}

/** Leaves out the entries that the log has already, from this replica or another. */
async function newAmong(tx: Tx, entries: Entry[]): Promise<Entry[]> {
  const requestIds = entries.map(({ requestId }) => requestId);
  const mutationIds = entries.flatMap(({ data }) => data.mutationId ?? []);
  const refs = entries.flatMap(({ data }) => data.ref ?? []);
  const logged = await tx
    .selectFrom('events')
    .select(['request_id', 'mark', 'data'])
    .where(
      sql<boolean>`request_id = any(${requestIds}) or (type like 'session.%'
        and data ->> 'mutationId' = any(${mutationIds}) and data ->> 'ref' = any(${refs}))`,
    )
    .execute();
  const written = new Set(logged.map((row) => `${row.request_id} ${row.mark}`));
  const known = new Set(logged.map(({ data }) => mutationKey(data)));
  // Another replica may have written a replay while the first call's event still waited here.
  const standIns = new Set(
    logged.flatMap(({ data }) => (data.replayed ? mutationKey(data) + String(data.turnId) : [])),
  );
  return entries.filter(({ requestId, mark, data, isReplay }) => {
    const key = mutationKey(data);
    const isRepeat = isReplay ? known.has(key) : standIns.has(key + String(data.turnId));
    known.add(key);
    return !isRepeat && !written.has(`${requestId} ${mark}`);
  });
}

async function write(tx: Tx, batch: Entry[]): Promise<void> {
  await lockUntilCommit(tx, 'session events');
  const entries = await newAmong(tx, batch);
  if (entries.length === 0) return;
  const rows = entries.map(({ type, host, actor, requestId, mark, heardAt, data, isReplay }) => ({
    type,
    host,
    mark,
    actor: actor.name,
    token_id: actor.token?.id,
    request_id: requestId,
    at: fromNow(heardAt - performance.now()),
    data: json({ ...data, replayed: isReplay || undefined }),
  }));
  await tx.insertInto('events').values(rows).execute();
  for (const { actor, host, madeId } of entries)
    if (madeId !== undefined) await saveOwner(tx, actor, host, madeId);
}

/**
 * Writes what was done in sessions to the event log. The change itself happens on a host, so no
 * transaction can hold both. While Postgres is away, events wait in memory and calls go on.
 */
export class AuditLog {
  readonly #context: Pick<RelayContext, 'db' | 'log'>;
  readonly #unwritten: Entry[] = [];
  readonly #closed = new AbortController();
  readonly #flush = coalesce(() => this.#writeAll());

  constructor(context: Pick<RelayContext, 'db' | 'log'>) {
    this.#context = context;
  }

  /** Refuses a call that could not be recorded, so that a full buffer loses no event. */
  requireRoom({ endsWork }: { endsWork: boolean }): void {
    if (this.#unwritten.length < MAX_UNWRITTEN + (endsWork ? RESERVE : 0)) return;
    throw new DroverError(
      'store_unavailable',
      `${this.#unwritten.length} session events wait for Postgres, so this call was not sent.`,
      'Check the database, then try again.',
      { mutationOutcome: 'notAccepted' },
    );
  }

  /**
   * Resolves once they are written, so that whoever has the call's answer finds its event and owner
   * on any replica. Once the oldest event has waited for a second, no call waits any more.
   */
  async record(actor: Actor, events: AuditEvent[]): Promise<void> {
    const requestId = actor.requestId ?? randomUUID();
    for (const event of events) {
      const mark = randomBytes(4).toString('hex');
      this.#unwritten.push({ ...event, actor, requestId, mark, heardAt: performance.now() });
    }
    const [oldest] = this.#unwritten;
    if (oldest) await this.#written(oldest.heardAt + ANSWER_WAIT_MS - performance.now());
  }

  /** Resolves once the events so far are written, or after `limitMs`. */
  async #written(limitMs: number): Promise<void> {
    const done = new AbortController();
    await Promise.race([this.#flush(), pause(Math.max(0, limitMs), done.signal)]);
    done.abort();
  }

  /** What Postgres does not take in time goes to the replica's own log. */
  async close(): Promise<void> {
    await this.#written(CLOSE_WAIT_MS);
    this.#closed.abort();
    this.#logInstead(this.#unwritten.splice(0));
  }

  async #writeAll(): Promise<void> {
    let failures = 0;
    // Later events are left to the next run, or steady traffic would keep this one's callers waiting.
    let left = this.#unwritten.length;
    while (left > 0 && !this.#closed.signal.aborted) {
      const batch = this.#unwritten.slice(0, BATCH);
      try {
        await transact(this.#context.db, (tx) => write(tx, batch));
        this.#unwritten.splice(0, batch.length);
        left -= batch.length;
        failures = 0;
      } catch (err) {
        // A standby that is not yet promoted, or a lock that timed out, passes like an outage.
        if (failures === 0) {
          const level = hasCode(err, 'store_unavailable') ? 'warn' : 'error';
          this.#context.log[level]({ err }, 'session events wait for Postgres');
        }
        await pause(backoff(failures++, MAX_RETRY_MS), this.#closed.signal);
      }
    }
  }

  #logInstead(entries: Entry[]): void {
    for (const { type, host, actor, requestId, heardAt, data } of entries) {
      const timestamp = new Date(Date.now() + heardAt - performance.now()).toISOString();
      const event = {
        type,
        timestamp,
        host,
        actor: actor.name,
        tokenId: actor.token?.id,
        requestId,
        data,
      };
      this.#context.log.warn({ event }, 'a session event was not written to Postgres');
    }
  }
}
