// A host deduplicates turns, but not session starts. So the session starts empty, and gets its prompt only once its ref
// is saved.
import { type Actor, SYSTEM } from '#api/actor';
import { DroverError, hasCode } from '#api/error';
import { DEFAULT_PROMPT_TIMEOUT_SEC, type ScheduledPrompt } from '#api/schedules';
import type { TurnView } from '#api/sessions';
import { describeDenials } from '#appwire/denials';
import { isLive } from '#appwire/threads';
import { awaitTurn } from '#sessions/follow';
import { InnerRpc } from '#sessions/inner-rpc';
import { placeSession } from '#sessions/placement';
import { interruptTurn, readSession, sendTurn } from '#sessions/sessions';
import type { Attempt } from './attempt.ts';
import type { Outcome } from './records.ts';

const MAX_LOST_STARTS = 3;
const WATCH_MS = 30_000;

/** Its history stays. If this fails, it only leaves an idle session. */
async function shutDown({ services }: Attempt, ref: string): Promise<void> {
  await new InnerRpc(services.relay, SYSTEM).call('thread/shutdown', { ref }).catch(() => {});
}

async function start(attempt: Attempt, actor: Actor, prompt: ScheduledPrompt): Promise<string> {
  const { text: _text, keep: _keep, timeoutSec: _timeoutSec, ...where } = prompt;
  const { lostStarts = 0 } = attempt.progress;
  if (lostStarts >= MAX_LOST_STARTS) {
    const message = `${lostStarts} starts got no answer, so the prompt was not sent.`;
    throw new DroverError('host_command_failed', message, 'Run `drover host doctor`.');
  }
  await attempt.save({ lostStarts: lostStarts + 1 });
  const { ref } = await placeSession(attempt.services, actor, {
    name: attempt.title,
    ...where,
  }).catch(async (error: unknown) => {
    if (!hasCode(error, 'outcome_unknown')) await attempt.save({ lostStarts });
    throw error;
  });
  await attempt.save({ lostStarts, session: ref }).catch(async (error: unknown) => {
    // Postgres may have saved it without saying so, and the session is then needed.
    if (!hasCode(error, 'store_unavailable')) await shutDown(attempt, ref);
    throw error;
  });
  return ref;
}

/** Checks whether the prompt arrived after all, for when it may not be sent again. */
async function findTurn(attempt: Attempt, ref: string): Promise<string | undefined> {
  const { turns } = await readSession(attempt.services, SYSTEM, ref, undefined);
  if (turns.length === 0) await attempt.save({ sent: false });
  return turns[0]?.id;
}

async function send(attempt: Attempt, prompt: ScheduledPrompt): Promise<void> {
  const { session, sent } = attempt.progress;
  let actor: Actor;
  try {
    actor = await attempt.begin();
  } catch (error) {
    const turnId = sent && session && (await findTurn(attempt, session));
    if (turnId) return attempt.save({ turnId });
    throw error;
  }
  const ref = session ?? (await start(attempt, actor, prompt));
  const pin = async (instanceId: string): Promise<string> => {
    await attempt.save({ instanceId: attempt.progress.instanceId ?? instanceId });
    return attempt.progress.instanceId ?? instanceId;
  };
  await attempt.save({ sent: true });
  const turn = { ref, text: prompt.text, mutationId: attempt.id, pin };
  const { turnId } = await sendTurn(attempt.services, actor, turn).catch(async (error: unknown) => {
    if (!sent && !hasCode(error, 'outcome_unknown')) await attempt.save({ sent: false });
    throw error;
  });
  if (turnId) return attempt.save({ turnId });
  throw new DroverError('host_command_failed', `${ref} named no turn.`, 'Read the session.');
}

function outcomeOf(ref: string, turn: TurnView): Outcome {
  const { status, outcome, exitCode, error, deniedRequests } = turn;
  if (status === 'completed' && deniedRequests)
    return {
      state: 'failed',
      message: `In the turn of ${ref}, ${describeDenials(deniedRequests)}.`,
    };
  if (status === 'completed' && !exitCode)
    return { state: 'succeeded', message: `The turn of ${ref} completed.` };
  const how =
    status === 'interrupted' ? `was ${outcome}` : exitCode ? `exited with ${exitCode}` : 'failed';
  return { state: 'failed', message: `The turn of ${ref} ${how}. ${error ?? ''}`.trim() };
}

/** Watches as the system, so that the outcome is recorded even if the owner's token ends meanwhile. */
async function watch(attempt: Attempt, prompt: ScheduledPrompt): Promise<Outcome | undefined> {
  const { services, signal, progress, ageMs } = attempt;
  const { session: ref = '', turnId = '' } = progress;
  const { timeoutSec = DEFAULT_PROMPT_TIMEOUT_SEC } = prompt;
  const leftMs = Math.max(0, timeoutSec * 1000 - ageMs);
  const following = { relay: services.relay, actor: SYSTEM, ref, signal };
  const turn = await awaitTurn(following, turnId, Math.min(WATCH_MS, leftMs));
  if (leftMs > 0 && turn.status === 'inProgress') return undefined;
  if (leftMs > 0 || (turn.outcome !== 'running' && turn.outcome !== 'interrupted'))
    return outcomeOf(ref, turn);
  try {
    if (turn.status === 'inProgress') await interruptTurn(services, SYSTEM, { ref, turnId });
  } catch (error) {
    // The turn has just ended by itself, and the next check will show how.
    if (hasCode(error, 'conflict')) return undefined;
    throw error;
  }
  const message = `The turn of ${ref} did not end within ${timeoutSec} s, and was interrupted.`;
  return { state: 'failed', errorCode: 'timed_out', message };
}

/** Undefined while the turn runs. */
export async function runPrompt(
  attempt: Attempt,
  prompt: ScheduledPrompt,
): Promise<Outcome | undefined> {
  if (attempt.progress.turnId === undefined) await send(attempt, prompt);
  const outcome = await watch(attempt, prompt);
  const { lostStarts = 0 } = attempt.progress;
  if (!outcome || lostStarts === 0) return outcome;
  const leftover = 'An earlier start got no answer, and may have left an empty session.';
  return { ...outcome, message: `${outcome.message} ${leftover}` };
}

/** Ends the session's process, unless it is to be kept or someone has sent it another turn. */
export async function tidyPrompt(attempt: Attempt, { keep }: ScheduledPrompt): Promise<void> {
  const { session: ref, turnId } = attempt.progress;
  if (ref === undefined || (keep && turnId !== undefined)) return;
  const now = await readSession(attempt.services, SYSTEM, ref, undefined).catch(() => undefined);
  // After a lost turn there is no process, and a stop would only take it out of the inbox.
  if (now?.lastTurn?.outcome === 'lost' && !isLive(now.status)) return;
  if (now && (now.activeTurnId ?? turnId) === turnId) await shutDown(attempt, ref);
}
