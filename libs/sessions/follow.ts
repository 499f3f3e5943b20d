import type { Actor } from '#api/actor';
import { DroverError, invalidRequest } from '#api/error';
import type { TurnView } from '#api/sessions';
import { type TurnOutcome, withOutcome } from '#appwire/last-turn';
import { pause } from '#async/repeat';
import type { Relay } from '#relay/relay';
import { type OpenFeed, SessionFeed } from './feed.ts';
import { InnerRpc } from './inner-rpc.ts';
import { withOutput } from './output-tails.ts';
import { Position } from './position.ts';
import type { OutputSpan, SessionEvent, TranscriptEvent } from './transcript.ts';
import { blameHost, turnView } from './views.ts';
import { isWaitEvent, type WaitEvent } from './waiting.ts';

/** A hub may answer `turn/start` before its history shows the turn. */
const HISTORY_LAG_PAUSES_MS = [250, 1000];
const MAX_OPEN_TURNS = 64;

export interface Following {
  relay: Relay;
  actor: Actor;
  /** With its host's real name. */
  ref: string;
  /** Must abort in the end, which lets go of the session. */
  signal: AbortSignal;
}

export type StreamEvent = SessionEvent | WaitEvent;

export interface Placed {
  event: StreamEvent & { outcome?: TurnOutcome };
  /** Where to resume after it. */
  position: string;
}

function isEndOf(turnId: string | undefined): (event: TranscriptEvent | WaitEvent) => boolean {
  return (event) => event.type === 'end' && event.turnId === turnId;
}

async function openTurn(
  rpc: InnerRpc,
  { ref, signal }: Following,
  turnId: string,
): Promise<OpenFeed> {
  for (const pauseMs of [0, ...HISTORY_LAG_PAUSES_MS]) {
    await pause(pauseMs, signal);
    const opened = await SessionFeed.openAt(rpc, ref, turnId).catch(blameHost);
    if (opened) return opened;
  }
  throw new DroverError(
    'not_found',
    `${ref} has no turn ${JSON.stringify(turnId)} in its recent history.`,
    'Read the session, whose cursor leads to older turns.',
  );
}

/**
 * The turn once it has ended, or as it stands after `waitMs`. It has the end of each long output,
 * and with `maxOutputBytes` up to that much of them.
 */
export async function awaitTurn(
  following: Following,
  turnId: string,
  waitMs: number,
  maxOutputBytes = 0,
): Promise<TurnView> {
  const { relay, actor, ref, signal } = following;
  const viewOf = async (rpc: InnerRpc, { feed, recent }: OpenFeed): Promise<TurnView> => {
    const own = recent.filter((event) => event.turnId === turnId);
    const events = await withOutput(rpc, ref, own, maxOutputBytes).catch(blameHost);
    const { current } = feed.waiting;
    const waitingFor = current?.turnId === turnId ? current.waitingFor : undefined;
    return { ...turnView(turnId, events), waitingFor };
  };
  const look = async (): Promise<TurnView> => {
    const rpc = new InnerRpc(relay, actor);
    return viewOf(rpc, await openTurn(rpc, following, turnId));
  };
  if (waitMs === 0) return look();

  const waiting = new AbortController();
  const rpc = new InnerRpc(relay, actor, waiting.signal);
  signal.throwIfAborted();
  signal.addEventListener('abort', () => waiting.abort(signal.reason));
  const { feed, recent } = await openTurn(rpc, following, turnId);
  if (recent.some(isEndOf(turnId))) return viewOf(rpc, { feed, recent });

  rpc.waitOutOutages();
  const timer = setTimeout(() => waiting.abort(), waitMs);
  try {
    for await (const event of feed.changes()) if (isEndOf(turnId)(event)) break;
  } catch (error) {
    signal.throwIfAborted();
    if (!waiting.signal.aborted) blameHost(error);
  } finally {
    clearTimeout(timer);
    waiting.abort();
  }
  // Read again, so that the answer does not depend on when the wait began.
  return look();
}

async function* placedOutput(
  feed: SessionFeed,
  span: OutputSpan,
  position: Position,
): AsyncGenerator<Placed> {
  const { id } = span.output;
  for await (const { event, end } of feed.outputs.read(span)) {
    position.offsets.set(id, end);
    yield { event: position.joiner.join(event), position: position.toString() };
  }
  if (span.isFinal) position.offsets.delete(id);
}

async function* placed(
  backlog: TranscriptEvent[],
  feed: SessionFeed,
  only: string | undefined,
  from: Position | undefined,
): AsyncGenerator<Placed> {
  const positions = new Map(from && [[from.turnId, from]]);
  let last = from;
  for (const [id, offset] of from?.offsets ?? []) feed.outputs.skipTo(id, offset);
  try {
    for (const source of [backlog, feed.changes()]) {
      for await (const event of source) {
        const { type, turnId } = event;
        if (only !== undefined && turnId !== only) continue;
        if (isWaitEvent(event)) {
          yield { event, position: (last ?? new Position(turnId)).toString() };
          continue;
        }
        if (type === 'reset') positions.delete(turnId);
        const position = (last = positions.get(turnId) ?? new Position(turnId));
        if (event.type !== 'reset') position.pass(event);
        if (type === 'end') positions.delete(turnId);
        else if (positions.size < MAX_OPEN_TURNS) positions.set(turnId, position);
        if (event.type === 'span') yield* placedOutput(feed, event, position);
        else
          yield { event: withOutcome(position.joiner.join(event)), position: position.toString() };
        if (only !== undefined && type === 'end') return;
      }
    }
  } catch (error) {
    blameHost(error);
  }
}

/**
 * One turn's events to its end, or without `turnId` the session's, from its newest page on.
 * Undefined if the reader already has all of the turn.
 */
export async function follow(
  following: Following,
  turnId: string | undefined,
  lastPosition: string | undefined,
): Promise<AsyncIterable<Placed> | undefined> {
  const { relay, actor, ref, signal } = following;
  const from = lastPosition ? Position.parse(lastPosition) : undefined;
  if (from && turnId !== undefined && from.turnId !== turnId)
    throw invalidRequest('Last-Event-ID belongs to another turn.', 'Leave it out.');
  const rpc = new InnerRpc(relay, actor, signal);
  const since = turnId ?? from?.turnId;
  const { feed, recent } = await (since === undefined
    ? SessionFeed.openWhole(rpc, ref).catch(blameHost)
    : openTurn(rpc, following, since));
  rpc.waitOutOutages();
  if (!from) return placed(recent, feed, turnId, undefined);

  const unseen = from.remainderOf(recent);
  if (!unseen)
    return placed([{ type: 'reset', turnId: from.turnId }, ...recent], feed, turnId, undefined);
  const isEnd = isEndOf(turnId);
  return recent.some(isEnd) && !unseen.some(isEnd) ? undefined : placed(unseen, feed, turnId, from);
}
