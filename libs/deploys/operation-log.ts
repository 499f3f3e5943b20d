import { sql, type UpdateObject } from 'kysely';
import { DroverError, type ErrorRecord } from '#api/error';
import { repeat } from '#async/repeat';
import type { HubProcess } from '#host-shell/inspect';
import type { LaunchCheck } from '#host-shell/reports';
import type { Supervisor } from '#host-shell/supervisor';
import { Topic } from '#hosts/context';
import { confirmGate, type HeldGate } from '#hosts/gate';
import { transact, type Tx } from '#store/database';
import type { Database, OperationResult } from '#store/schema';
import { json, NOW } from '#store/values';
import type { DeployContext } from './context.ts';
import { finishOperation, type Operation, withProgress } from './records.ts';

const CANCEL_POLL_MS = 500;
const UPLOAD_NOTE_MS = 5_000;

export type Step = 'upload' | 'verify' | 'swap' | 'restart' | 'health' | 'rollback' | 'finish';

/** What a worker that takes over needs, and cannot read from the host. Saved before the step that it names. */
export interface Checkpoint {
  step: Step;
  /** The host as the first worker found it. */
  before: {
    digest?: string;
    build?: LaunchCheck;
    bootId?: string;
    /** The listener that the hub was given on its command line. */
    addr?: string;
    wasIll: boolean;
    /** Kept because a new binary may not recognise the old one's process. */
    process?: HubProcess;
    supervisor?: Supervisor;
  };
  /** The build that must be running at the end. */
  expected?: LaunchCheck;
  /** Set once the old hub may have been stopped. */
  restartSent?: boolean;
  /** The process that was found healthy at the end. */
  bootId?: string;
  /** Why the operation is rolling back. */
  failure?: ErrorRecord;
  result?: OperationResult;
}

export function cancelled(): DroverError {
  return new DroverError('cancelled', 'The operation was cancelled.', '');
}

/** An operation's record, as its worker writes it: every write proves that it holds the gate. */
export class OperationLog {
  readonly #context: DeployContext;
  readonly #gate: HeldGate;
  readonly #operation: Operation;
  #outages = 0;

  constructor(context: DeployContext, gate: HeldGate, operation: Operation) {
    this.#context = context;
    this.#gate = gate;
    this.#operation = operation;
  }

  /** From Postgres, because a write whose answer was lost may have committed. */
  async load(): Promise<Checkpoint | undefined> {
    return ((await this.#read()).checkpoint as Checkpoint | null) ?? undefined;
  }

  async save(checkpoint: Checkpoint, message: string): Promise<void> {
    const saved = json(checkpoint);
    // Only reaching a new step counts as progress. A resumed upload repeats earlier ones.
    const takeovers = sql<number>`case when ${checkpoint.step} in ('upload', 'verify', 'swap')
      or checkpoint ->> 'step' = ${checkpoint.step} then takeovers else 1 end`;
    await this.#write({
      checkpoint: saved,
      takeovers,

      ...withProgress(message),
    });
  }

  note(message: string): Promise<void> {
    return this.#write(withProgress(message));
  }

  /** Passes the chunks on, and notes every few seconds how many of `size` bytes have gone. */
  async *notingUpload(chunks: AsyncIterable<Buffer>, size: number): AsyncIterable<Buffer> {
    let sent = 0;
    let notedAt = performance.now();
    for await (const chunk of chunks) {
      yield chunk;
      sent += chunk.length;
      if (performance.now() - notedAt < UPLOAD_NOTE_MS) continue;
      notedAt = performance.now();
      await this.note(`Uploaded ${Math.floor((100 * sent) / size)}%.`);
    }
  }

  async throwIfCancelled(): Promise<void> {
    if ((await this.#read()).cancel_requested) throw cancelled();
  }

  /** Runs `work` with a signal that aborts when the operation is cancelled. */
  async untilCancelled<Result>(work: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
    const cancelling = new AbortController();
    const check = async (): Promise<void> => {
      if ((await this.#read()).cancel_requested) cancelling.abort(cancelled());
    };
    const stopChecking = repeat(CANCEL_POLL_MS, check, () => {});
    return work(cancelling.signal).finally(stopChecking);
  }

  /** Starts the clock on an unreachable host, if it is not running, and reads it. */
  async noteUnreachable(
    message: string,
  ): Promise<{ forMs: number; outages: number; cancelRequested: boolean }> {
    const { unreachable_ms: forMs, cancel_requested: cancelRequested } = await this.#read();
    if (forMs === null) {
      this.#outages += 1;
      await this.#write({ unreachable_since: NOW, ...withProgress(message) });
    }
    return { forMs: forMs ?? 0, outages: this.#outages, cancelRequested };
  }

  noteReachable(): Promise<void> {
    return this.#write({ unreachable_since: null });
  }

  /** A worker that shuts down gracefully does not count towards the operation's limit on takeovers. */
  handOver(): Promise<void> {
    const line = withProgress(`Replica ${this.#context.replicaName} is stopping, and hands over.`);
    return this.#write({ takeovers: sql`takeovers - 1`, ...line });
  }

  async finish(
    state: 'complete' | 'failed' | 'interrupted',
    result: OperationResult,
  ): Promise<void> {
    await this.underGate((tx) => finishOperation(tx, this.#operation, this.#gate, state, result));
    this.#context.wakeups.publish(Topic.operation(this.#operation.id));
  }

  underGate<Result>(work: (tx: Tx) => Promise<Result>): Promise<Result> {
    return transact(this.#context.db, async (tx) => {
      await confirmGate(tx, this.#gate);
      return work(tx);
    });
  }

  async #write(change: UpdateObject<Database, 'operations'>): Promise<void> {
    await this.underGate((tx) =>
      tx.updateTable('operations').set(change).where('id', '=', this.#operation.id).execute(),
    );
  }

  #read() {
    const unreachableMs = sql<
      number | null
    >`(extract(epoch from ${NOW} - unreachable_since) * 1000)::bigint`;
    return this.#context.db
      .selectFrom('operations')
      .select(['checkpoint', 'cancel_requested', unreachableMs.as('unreachable_ms')])
      .where('id', '=', this.#operation.id)
      .executeTakeFirstOrThrow();
  }
}
