// How a session's last turn went and whether it waits for a person, whatever its host has sent.
import { sql } from 'kysely';
import type { SessionState } from '#api/sessions';
import { type LastTurn, outcomeOf, TURN_OUTCOMES } from '#appwire/last-turn';
import { isObject, type JsonObject } from '#appwire/protocol';
import { isLive } from '#appwire/threads';
import { waitingFor } from '#client/thread-state';
import { storable } from '#store/values';
import { MAX_ID_CHARS } from './session-table.ts';

/** The status of a session that was `active` when its host went offline. */
export const UNKNOWN = 'unknown';

/** For a query that has `sessions`: the last turn that the harvester found in its history. */
export const HARVESTED_TURN = sql<unknown>`(select last_turn from search_sessions harvested
  where harvested.host = sessions.host and harvested.id = sessions.id)`;

function objectOf(value: unknown): JsonObject {
  return isObject(value) ? value : {};
}

function integerOf(value: unknown): number | undefined {
  return Number.isSafeInteger(value) ? (value as number) : undefined;
}

function checked(given: unknown): LastTurn | undefined {
  const { id, outcome: word, exitCode, error, isUnattended } = objectOf(given);
  const outcome = TURN_OUTCOMES.find((known) => known === word);
  if (!outcome) return undefined;
  return {
    id: (typeof id === 'string' && storable(id.slice(0, MAX_ID_CHARS))) || undefined,
    outcome,
    exitCode: integerOf(exitCode),
    error: typeof error === 'string' ? error : undefined,
    isUnattended: isUnattended === true || undefined,
  };
}

/** From a thread that was read with its newest turns. This works on any hub. */
export function lastTurnInHistory(thread: unknown): LastTurn | undefined {
  const { turns, status, evener } = objectOf(thread);
  const turn: unknown = Array.isArray(turns) ? turns.at(-1) : undefined;
  if (!isObject(turn)) return undefined;
  const outcome = outcomeOf(turn, isLive(String(objectOf(status).type)));
  // A session that was force-stopped needs no attention: whoever stopped it knows.
  const isUnattended = outcome === 'lost' && !objectOf(evener).resumeRequired;
  return checked({ id: turn.id, outcome, isUnattended });
}

/** `inHistory` is used for a hub that does not report its last turn. It may be slightly behind the thread. */
export function lastTurnOf(thread: unknown, inHistory: unknown): LastTurn | undefined {
  const { status, evener, drover } = objectOf(thread);
  const { type } = objectOf(status);
  if (type === 'active') return checked({ id: objectOf(evener).activeTurnId, outcome: 'running' });
  const reported = checked(objectOf(drover).lastTurn);
  if (reported) return reported;
  // What was found in history may be from before a clear.
  const found = objectOf(evener).turnCount === 0 ? undefined : checked(inHistory);
  if (type === 'systemError') return { id: found?.id, outcome: 'failed' };
  return found;
}

export function sessionState(
  thread: unknown,
  inHistory: unknown,
  { reachable }: { reachable: boolean },
): SessionState {
  const last = lastTurnOf(thread, inHistory);
  const { type } = objectOf(objectOf(thread).status);
  const isActive = type === 'active';
  // The turn may have ended since, in any way.
  const isInDoubt = last?.outcome === 'running' && !(reachable && isActive);
  return {
    status: isActive && !reachable ? UNKNOWN : typeof type === 'string' ? type : '',
    lastTurn: last && {
      id: last.id,
      outcome: isInDoubt ? 'unknown' : last.outcome,
      exitCode: last.exitCode,
    },
    waitingFor: reachable ? waitingFor(objectOf(thread)) : undefined,
  };
}
