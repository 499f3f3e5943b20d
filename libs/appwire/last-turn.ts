import { isObject } from './protocol.ts';
import { isLive, type ProgressStatus, type Turn } from './threads.ts';

/** `lost` means that the session's process ended during the turn, as when its host went down. */
export const TURN_OUTCOMES = ['running', 'completed', 'failed', 'interrupted', 'lost'] as const;
export type TurnOutcome = (typeof TURN_OUTCOMES)[number];

/** The error of a lost turn. */
export const PROCESS_ENDED = "The session's process ended during this turn.";

/** What became of a session's newest turn. The bundled hub gives it as a thread's `drover.lastTurn`. */
export interface LastTurn {
  id?: string;
  outcome: TurnOutcome;
  /** The exit code of a shell session's command. */
  exitCode?: number;
  /** The first line of why it failed. */
  error?: string;
  /** It failed or was lost, and nobody has stopped the session since. */
  isUnattended?: boolean;
}

/** AppWire has no status for a lost turn, so it is an interrupted one whose error says so. */
export function outcomeOfEnd(status: ProgressStatus, error: unknown): TurnOutcome {
  if (status === 'inProgress') return 'running';
  const isLost = status === 'interrupted' && error === PROCESS_ENDED;
  return isLost ? 'lost' : status;
}

/** A stream's event as its reader gets it: an `end` also tells a lost turn from an interrupted one. */
export function withOutcome<
  Event extends { type: string; status?: ProgressStatus; error?: string },
>(event: Event): Event & { outcome?: TurnOutcome } {
  const { type, status, error } = event;
  return type === 'end' && status ? { ...event, outcome: outcomeOfEnd(status, error) } : event;
}

/** For a turn as a host gave it. One that is open in a session without a process is lost too. */
export function outcomeOf(
  { status, error }: { status?: unknown; error?: unknown },
  hasProcess: boolean,
): TurnOutcome | undefined {
  if (status === 'inProgress') return hasProcess ? 'running' : 'lost';
  if (status !== 'completed' && status !== 'failed' && status !== 'interrupted') return undefined;
  return outcomeOfEnd(status, isObject(error) && error.message);
}

/** Ends the turns that a hub left open in a session without a process, or a reader would wait forever. */
export function endLostTurns(turns: Turn[], sessionStatus: string): Turn[] {
  if (isLive(sessionStatus)) return turns;
  const lost = { status: 'interrupted', error: { message: PROCESS_ENDED } } as const;
  return turns.map((turn) => (turn.status === 'inProgress' ? { ...turn, ...lost } : turn));
}
