import { isObject, type JsonObject, LOCAL_SOURCE } from '#appwire/protocol';
import { formatRef, parseRef } from '#appwire/refs';

/** The host that a value came from. */
export interface Origin {
  name: string;
  features: Partial<Record<string, boolean>>;
}

/** A host named a session that is not its own. */
export class ForeignRef extends Error {}

/** What a session can do through Drover, and the feature that its host must also have. */
const RELAYED_CAPABILITIES: Partial<Record<string, string | true>> = {
  send: 'turnStart',
  shutdown: 'threadShutdown',
  interrupt: true,
  rename: true,
  pageBefore: true,
};

function rewriteRef(owner: JsonObject, field: string, { name }: Origin): void {
  if (!owner[field]) return;
  const ref = parseRef(owner[field]);
  if (ref?.source !== LOCAL_SOURCE)
    throw new ForeignRef(`${name} named a session that is not its own`);
  owner[field] = formatRef(name, ref.id);
}

function maskCapabilities(capabilities: unknown, { features }: Origin): void {
  if (!isObject(capabilities)) return;
  for (const [flag, value] of Object.entries(capabilities)) {
    const needs = RELAYED_CAPABILITIES[flag];
    if (value === true && needs !== true)
      capabilities[flag] = needs !== undefined && features[needs] === true;
  }
}

/** In place. Only fields that hold refs are touched, so users' and tools' text passes as it is. */
export function rewriteThread(thread: unknown, origin: Origin): void {
  if (!isObject(thread)) return;
  thread.source = origin.name;
  if (!isObject(thread.evener)) return;
  rewriteRef(thread.evener, 'ref', origin);
  rewriteRef(thread.evener, 'parentRef', origin);
  maskCapabilities(thread.evener.capabilities, origin);
}

/** Rewrites a result, or a notification's params, in place. */
export function rewriteFromHost(value: unknown, origin: Origin): void {
  if (!isObject(value)) return;
  rewriteRef(value, 'ref', origin);
  rewriteThread(value.thread, origin);
  maskCapabilities(value.capabilities, origin);
}
