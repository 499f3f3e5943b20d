import { type Actor, requireScope, type Scope } from '#api/actor';
import { DroverError, invalidRequest, outcomeUnknown } from '#api/error';
import { NoReply } from '#appwire/errors';
import type { Parts } from '#appwire/splice';
import type { Caller } from './fair-queue.ts';
import type { HostCache, CachedHost } from './host-cache.ts';
import type { Links } from './links.ts';

const READ_TIMEOUT_MS = 60_000;
const WRITE_TIMEOUT_MS = 10 * 60_000;

export function family(prefix: string, names: string): string[] {
  return names.split(' ').map((name) => prefix + name);
}

const READS = new Set([
  'model/list',
  'evener/instance/list',
  ...family('evener/launch/', 'resolve schema getLayer'),
  ...family('evener/marketplace/', 'list browse refresh'),
  ...family('evener/plugin/', 'list components preview checkUpdates'),
  ...family('evener/auth/', 'status test list'),
  'evener/settings/agentsDoc/get',
  ...family('evener/', 'paths/complete path/validate projects/recent harnesses/list'),
  ...family('evener/', 'spawn/slashCatalog git/head files/search'),
]);

/** A layer can hold secrets, and each of these answers with one or more. */
const LAUNCH_LAYERS = family('evener/launch/', 'resolve getLayer setLayer trustRepo');

const SCOPES = new Map<string, Scope>([
  ...[
    ...LAUNCH_LAYERS,
    ...family('evener/instance/', 'create edit remove setDefault'),
    ...family('evener/auth/', 'login/start login/complete logout device/start device/poll'),
    ...family('evener/auth/', 'apiKey/set apiKey/clear apiKey/conditionalSet credentialJson/set'),
  ].map((method) => [method, 'credentials:write'] as const),
  ...[
    ...family('evener/marketplace/', 'add remove edit'),
    ...family('evener/plugin/', 'install upgrade remove enable disable setAutoUpgrade checkNow'),
    'evener/settings/agentsDoc/set',
  ].map((method) => [method, 'hosts:write'] as const),
  ['evener/dirs/create', 'sessions:write'],
]);

export const FORWARDED_METHODS: readonly string[] = [...new Set([...READS, ...SCOPES.keys()])];

/** A call about a hub itself. A client's calls on the `settings` lane keep their order. */
export interface HubCall {
  readonly scope: Scope;
  readonly lane: 'queries' | 'settings';
}

/** Undefined unless the method may be forwarded. */
export function hubCallOf(method: string): HubCall | undefined {
  const scope = SCOPES.get(method) ?? (READS.has(method) ? 'read' : undefined);
  const isOrdered = !READS.has(method) || method === 'evener/marketplace/refresh';
  return scope && { scope, lane: isOrdered ? 'settings' : 'queries' };
}

/** Its params, result and errors are not touched. */
export async function callHub(
  links: Links,
  caller: Caller,
  host: CachedHost,
  { scope, lane }: HubCall,
  method: string,
  params: Parts,
): Promise<Buffer> {
  const isWrite = lane === 'settings' && scope !== 'read';
  const waitMs = isWrite ? WRITE_TIMEOUT_MS : READ_TIMEOUT_MS;
  try {
    const { bridge, release } = await (
      await links.toAttached(host)
    ).lease(lane, { caller, waitMs });
    return await bridge.client.requestRaw(method, params, waitMs).finally(release);
  } catch (error) {
    if (!(error instanceof NoReply)) throw error;
    if (error.reason === 'saturated')
      throw new DroverError(
        'too_many_requests',
        `${host.name} is busy: ${error.message}.`,
        'Send it again later.',
      );
    const message = `${host.name} did not answer ${method}: ${error.message}.`;
    if (!isWrite || !error.sent) throw new DroverError('hub_unavailable', message, 'Try again.');
    throw outcomeUnknown(message, 'Check whether it took effect, then retry.');
  }
}

/** Passes one allow-listed call to a named host. */
export async function forwardRequest(
  { hostCache, links }: { hostCache: HostCache; links: Links },
  actor: Actor,
  { host: name, method, params }: { host: string; method: string; params: Parts },
): Promise<Buffer> {
  const call = hubCallOf(method);
  requireScope(actor, call?.scope ?? 'read');
  const host = await hostCache.require(actor, name.trim());
  if (!call) {
    throw invalidRequest(
      `${JSON.stringify(method.slice(0, 200))} cannot be forwarded to a host.`,
      'docs/reference/appwire.md lists the methods that can.',
    );
  }
  return callHub(links, { actor }, host, call, method, params);
}
