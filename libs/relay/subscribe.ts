import { DroverError, invalidRequest } from '#api/error';
import type { Members } from '#appwire/members';
import { LOCAL_SOURCE } from '#appwire/protocol';
import { formatRef, parseRef } from '#appwire/refs';
import { CONTENT_FLAGS, contentFlags, excludedContent } from '#appwire/selection';
import { encode, type Parts, pick, shapeOf, small } from '#appwire/splice';
import { inSlices } from '#appwire/work';
import type { Addressed } from './address.ts';
import type { Call } from './call.ts';
import type { Carrier } from './carrier.ts';
import { ForeignRef } from './rewrite.ts';

const MAX_PARAMS_BYTES = 16 * 1024;
const DIAGNOSTICS = excludedContent({ includeDiagnostics: false });
const THREAD_REF = shapeOf({ thread: { evener: { ref: 'ref' } } });
const NO_FLAGS = Object.fromEntries(CONTENT_FLAGS.map((flag) => [flag, undefined]));

/** The id in the ref of the thread that a result holds. */
export async function threadIdIn(result: Buffer): Promise<string | undefined> {
  const ref = parseRef(small((await inSlices(pick(result, THREAD_REF))).ref));
  return ref?.source === LOCAL_SOURCE ? ref.id : undefined;
}

/** On a read `threadId` overrides `ref`, and after a clear only the host knows which session it belongs to. */
async function sessionRead(
  carrier: Carrier,
  caller: Call,
  { host, id = '', params }: Addressed,
): Promise<string> {
  const threadId = params.get('threadId');
  if (!threadId || (threadId === id && params.get('ref'))) return id;
  const probe = [encode({ threadId, includeTurns: false })];
  const { result, bridge } = await carrier.send({
    caller,
    host,
    id,
    lane: 'reads',
    method: 'thread/read',
    params: probe,
  });
  const found = await threadIdIn(result);
  if (!found) throw new ForeignRef(`${host.name} named a session that is not its own`);
  carrier.unsubscribeSoon(bridge, found);
  return found;
}

function flagOf(params: Members, name: string): boolean | undefined {
  const value = params.get(name) ?? undefined;
  if (value === undefined || typeof value === 'boolean') return value;
  throw invalidRequest(`${name} must be true or false.`);
}

/** Each client counts its own reads, so the count is left out of a shared one and added here. */
function withGeneration(result: Parts, generation: string | undefined): Parts {
  if (generation === undefined) return result;
  const [first, ...rest] = result;
  return [Buffer.from(`{"requestGeneration":${generation},`), first!.subarray(1), ...rest];
}

/**
 * Answers a subscribing read from a feed. Returns false for one that should be sent as a plain
 * read: its client has no socket, or stays on a feed that would answer with other diagnostics.
 */
export async function subscribe(carrier: Carrier, call: Call, to: Addressed): Promise<boolean> {
  const { subscriptions, sequence } = call;
  if (!subscriptions) return false;
  let { params } = to;
  if (params.size > MAX_PARAMS_BYTES) {
    throw new DroverError(
      'too_large',
      `A read's params may be at most ${MAX_PARAMS_BYTES} bytes.`,
      'Send less.',
    );
  }
  const replace = flagOf(params, 'replaceSubscription');
  const asked = excludedContent(
    Object.fromEntries(CONTENT_FLAGS.map((flag) => [flag, flagOf(params, flag)])),
  );
  const id = await sessionRead(carrier, call, to);
  const ref = formatRef(to.host.name, id);

  // A read without turns keeps the selection that the client has.
  const kept = flagOf(params, 'includeTurns') ? undefined : subscriptions.feedOf(ref)?.excluded;
  const excluded = kept ?? asked;
  if ((excluded ^ asked) & DIAGNOSTICS) {
    if (replace) subscriptions.replaceBefore(sequence, ref);
    return false;
  }

  const generation = /^\d{1,20}$/.exec(params.raw('requestGeneration')?.toString() ?? '')?.[0];
  if (generation !== undefined) params = params.with({ requestGeneration: undefined });
  params = params.with({ ...NO_FLAGS, threadId: undefined, replaceSubscription: undefined });
  params = params.with({ ref: formatRef(LOCAL_SOURCE, id), ...contentFlags(excluded) });
  const read = {
    params: Buffer.concat(params.parts()).toString(),
    onResult: (result: Parts): void => call.reply(withGeneration(result, generation)),
  };
  await subscriptions.join({
    caller: call,
    host: to.host.name,
    id,
    excluded,
    sequence,
    read,
    replace,
  });
  return true;
}
