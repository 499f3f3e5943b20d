// One step for each state in which a host is being worked on.
import { SYSTEM } from '#api/actor';
import { isAboutHost } from '#api/error';
import type { ActiveHostState } from '#api/rollouts';
import { drainStatus } from '#connections/drain';
import { lookAtHub } from '#deploys/hub-look';
import type { Checkpoint } from '#deploys/operation-log';
import { type Operation, selectOperations } from '#deploys/records';
import { Topic } from '#hosts/context';
import type { Host } from '#hosts/hosts';
import { versionOfDigest } from '#releases/releases';
import { storable } from '#store/values';
import { sendOperation } from './send.ts';
import {
  confirmedHost,
  hostToBegin,
  type Outcome,
  presentActor,
  type Step,
  TOKEN_ENDED,
} from './step.ts';
import { runCheck, soak } from './trial.ts';

const DRAIN_POLL_MS = 500;
const OPERATION_WAIT_MS = 2_000;

function skip(message: string): Outcome {
  return { state: 'skipped', message };
}

function fail(message: string): Outcome {
  return { state: 'failed', message };
}

/** Also false if the host cannot be reached, since its hub may still be running. */
async function isHubDown({ services, signal }: Step, host: Host): Promise<boolean> {
  try {
    return (await lookAtHub(services, host, signal)).running === undefined;
  } catch (error) {
    if (isAboutHost(error)) return false;
    throw error;
  }
}

async function drain(step: Step): Promise<Outcome> {
  const { services, rollout, row, ageMs } = step;
  if (!(await presentActor(step))) return TOKEN_ENDED;
  const host = await hostToBegin(step);
  if (typeof host === 'string') return skip(host);
  if (!row.notes.cordoned) return { cordon: true, notes: { cordoned: true } };
  // No session can have been started through Drover on a host that was never attached.
  if (host.intent === 'new') return { state: 'waiting' };

  const { state, running, problem } = await drainStatus(services, SYSTEM, host.name);
  if (state === 'idle') return { state: 'waiting' };
  // The release that is being taken back may be why the hub cannot be asked.
  if (state === 'unknown' && rollout.kind === 'rollback' && (await isHubDown(step, host)))
    return { state: 'waiting' };
  const message = problem ?? `Running turns: ${running}.`;
  const { drainTimeoutSec } = rollout.pace;
  if (ageMs < drainTimeoutSec * 1000) return { message, waitMs: DRAIN_POLL_MS };
  return fail(`It did not drain in ${drainTimeoutSec} s, and was not touched. ${message}`);
}

async function begin(step: Step): Promise<Outcome | undefined> {
  const actor = await presentActor(step);
  if (!actor) return TOKEN_ENDED;
  const host = await hostToBegin(step);
  if (typeof host === 'string') return skip(host);
  const { version, digest, from_digest } = step.row;
  return sendOperation(step, {
    actor,
    host,
    file: digest === null ? undefined : { version, digest },
    replaces: step.rollout.kind === 'rollback' ? (from_digest ?? undefined) : undefined,
    sent: { state: 'updating' },
    fail,
    leave: skip,
  });
}

/** The row's operation, if it ends within a moment. Null if its record is gone. */
function awaitOperation({ services, row }: Step): Promise<Operation | null | undefined> {
  const { db, wakeups } = services;
  const id = row.operation_id ?? 0;
  return wakeups.until(Topic.operation(id), OPERATION_WAIT_MS, async () => {
    const found = await selectOperations(db, SYSTEM)
      .where('operations.id', '=', id)
      .executeTakeFirst();
    if (!found) return null;
    return found.result ? found : undefined;
  });
}

/** The file that the operation found on the host, which may be newer than the one that the plan found. */
async function replacedBy({ services, row }: Step, ended: Operation): Promise<Outcome['columns']> {
  const { before, expected } = (ended.checkpoint ?? {}) as Partial<Checkpoint>;
  if (!ended.deployment || !before?.digest || before.digest === row.digest) return {};
  const known = await versionOfDigest(services.db, before.digest, row.from_version);
  const mayHaveSwapped = expected !== undefined && !ended.result?.rolledBack;
  return {
    from_digest: before.digest,
    from_version: known ?? storable(before.build?.version ?? before.digest.slice(0, 12)),
    changed: ended.state === 'complete' || mayHaveSwapped,
  };
}

async function followUpdate(step: Step): Promise<Outcome> {
  const ended = await awaitOperation(step);
  if (ended === undefined) return {};
  if (ended === null) return fail("The outcome is unknown: the operation's record is gone.");
  const known = { message: ended.result?.message, columns: await replacedBy(step, ended) };
  if (ended.state !== 'complete') return { ...known, state: 'failed' };

  const { check, soakSec } = step.rollout.pace;
  if (step.row.batch !== 0 || (check === undefined && soakSec === 0))
    return { ...known, state: 'done' };
  const { before, bootId, restartSent } = ended.checkpoint as Checkpoint;
  const notes = { bootId: restartSent ? bootId : before.bootId };
  return { ...known, notes, state: check === undefined ? 'soaking' : 'checking' };
}

/** Runs as Drover itself: a canary is not left on a bad release because a token has ended. */
async function revert(step: Step): Promise<Outcome | undefined> {
  const { from_version, from_digest, digest, notes } = step.row;
  const cause = notes.failure ?? 'Another canary failed.';
  const giveUp = (why: string): Outcome => fail(`${cause} It was not rolled back: ${why}`);
  if (notes.revertSent) {
    const ended = await awaitOperation(step);
    if (ended === undefined) return {};
    if (ended?.state !== 'complete') return giveUp(ended?.result?.message ?? 'no record says so.');
    return {
      state: notes.failure ? 'failed' : 'reverted',
      message: `${cause} Rolled back to ${from_version}, which is serving.`,
      columns: { changed: false },
    };
  }
  const host = await confirmedHost(step);
  if (typeof host === 'string') return giveUp(host);
  if (from_digest === null || digest === null) return giveUp('it had no other file.');
  return sendOperation(step, {
    actor: SYSTEM,
    host,
    file: { version: from_version, digest: from_digest },
    replaces: digest,
    sent: { message: cause, notes: { revertSent: true } },
    fail: giveUp,
    leave: giveUp,
  });
}

/** Undefined means that the step has saved its own outcome. */
export const STEPS: Record<ActiveHostState, (step: Step) => Promise<Outcome | undefined>> = {
  draining: drain,
  waiting: begin,
  updating: followUpdate,
  checking: runCheck,
  soaking: soak,
  reverting: revert,
};
