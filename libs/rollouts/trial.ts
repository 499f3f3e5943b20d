// What a canary must pass once its operation is complete: the check, and then the soak.
import { type Actor, SYSTEM } from '#api/actor';
import { explain, isAboutHost, isRetryable } from '#api/error';
import type { TurnView } from '#api/sessions';
import { describeDenials } from '#appwire/denials';
import { lookAtHub } from '#deploys/hub-look';
import { asHolder, rolloutHolder } from '#hosts/cordon';
import { awaitTurn } from '#sessions/follow';
import { InnerRpc } from '#sessions/inner-rpc';
import { interruptTurn, sendTurn } from '#sessions/sessions';
import { startSession } from '#sessions/start';
import {
  retryLater,
  confirmedHost,
  type Outcome,
  presentActor,
  type Step,
  TOKEN_ENDED,
} from './step.ts';

const TURN_WAIT_MS = 5_000;
const SOAK_LOOK_MS = 10_000;
const QUOTED_CHARS = 300;

function failTrial({ row }: Step, message: string): Outcome {
  return { state: row.changed ? 'reverting' : 'failed', message, notes: { failure: message } };
}

function describeFailure({ status, exitCode, error, output, message }: TurnView): string {
  const ending = exitCode ? `exited with ${exitCode}` : `ended as ${status}`;
  const said = (output || message || error || '').trim().slice(-QUOTED_CHARS);
  return `The check ${ending}.${said && ` It ends with ${JSON.stringify(said)}.`}`;
}

/** The session is saved before its turn is sent, and the host applies that turn's id once. */
async function sendCheck(step: Step, actor: Actor, text: string): Promise<Outcome> {
  const { services, rollout, row, ageMs } = step;
  const { checkRef: ref } = row.notes;
  if (ref === undefined) {
    const session = await startSession(services, asHolder(actor, rolloutHolder(rollout.id)), {
      host: row.host,
      harness: rollout.pace.checkHarness,
      nonInteractive: true,
      name: `Check of rollout ${rollout.id}`,
    });
    return { notes: { checkRef: session.ref } };
  }
  const mutationId = `rollout-${rollout.key}-${row.attempt}`;
  const { turnId } = await sendTurn(services, actor, { ref, text, mutationId });
  if (turnId === undefined) return failTrial(step, 'The hub did not start the check as a turn.');
  return { message: `The check runs in ${ref}.`, notes: { check: { turnId, sentAtMs: ageMs } } };
}

async function followCheck(
  step: Step,
  ref: string,
  { turnId, sentAtMs }: { turnId: string; sentAtMs: number },
): Promise<Outcome> {
  const { services, rollout, ageMs, signal } = step;
  const { checkTimeoutSec } = rollout.pace;
  const leftMs = Math.max(0, sentAtMs + checkTimeoutSec * 1000 - ageMs);
  const following = { relay: services.relay, actor: SYSTEM, ref, signal };
  const turn = await awaitTurn(following, turnId, Math.min(leftMs, TURN_WAIT_MS));
  const isRunning = turn.status === 'inProgress';
  if (isRunning && leftMs > 0) return {};

  // The result stands even if the check's session cannot be cleaned up.
  if (isRunning) await interruptTurn(services, SYSTEM, { ref, turnId }).catch(() => {});
  await new InnerRpc(services.relay, SYSTEM).call('thread/shutdown', { ref }).catch(() => {});
  if (isRunning) return failTrial(step, `The check did not end in ${checkTimeoutSec} s.`);
  if (turn.status !== 'completed' || turn.exitCode) return failTrial(step, describeFailure(turn));
  if (turn.deniedRequests)
    return failTrial(step, `In the check, ${describeDenials(turn.deniedRequests)}.`);
  return { state: 'soaking', message: 'The check passed.' };
}

export async function runCheck(step: Step): Promise<Outcome> {
  const host = await confirmedHost(step);
  if (typeof host === 'string') return { state: 'skipped', message: host };
  const { checkRef, check } = step.row.notes;
  try {
    if (checkRef && check) return await followCheck(step, checkRef, check);
    const actor = await presentActor(step);
    return actor ? await sendCheck(step, actor, step.rollout.pace.check ?? '') : TOKEN_ENDED;
  } catch (error) {
    if (!isAboutHost(error)) throw error;
    const giveUp = (why: string): Outcome => failTrial(step, `The check could not run. ${why}`);
    if (!isRetryable(error) && error.code !== 'outcome_unknown') return giveUp(explain(error));
    // A hub that has died has failed the check. Only a lost connection is worth waiting for.
    return (await findFault(step)) ?? retryLater(step, error, giveUp);
  }
}

/** Undefined if the process that the operation started still serves, and is healthy. */
async function findFault(step: Step): Promise<Outcome | undefined> {
  const { services, row, signal } = step;
  const host = await confirmedHost(step);
  if (typeof host === 'string') return { state: 'skipped', message: host };
  try {
    const { seen, running } = await lookAtHub(services, host, signal);
    const bootId = seen.endpoint?.running?.boot_id;
    if (!running) return failTrial(step, 'Its hub has stopped, or does not answer.');
    if (row.notes.bootId === undefined && bootId !== undefined) return { notes: { bootId } };
    if (bootId !== row.notes.bootId) return failTrial(step, 'Its hub has restarted.');
    const isWell = running.healthy || running.hasOutdatedSessions;
    return isWell ? undefined : failTrial(step, 'Its hub is unhealthy.');
  } catch (error) {
    if (!isAboutHost(error)) throw error;
    return retryLater(step, error, (why) => failTrial(step, `It could not be watched. ${why}`));
  }
}

/** Passes only after a health check that began once the soak time was over. */
export async function soak(step: Step): Promise<Outcome> {
  const { soakSec, check } = step.rollout.pace;
  const leftMs = soakSec * 1000 - step.ageMs;
  const fault = await findFault(step);
  if (fault) return fault;
  if (leftMs > 0) return { waitMs: Math.min(leftMs, SOAK_LOOK_MS) };
  const passed = [check && 'passed the check', soakSec && `stayed healthy for ${soakSec} s`];
  return { state: 'done', message: `It ${passed.filter(Boolean).join(' and ')}.` };
}
