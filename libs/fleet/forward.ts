import { type Actor, requireScope, type Scope } from '#api/actor';
import { DroverError, invalidRequest } from '#api/error';
import { NoReply } from '#appwire/errors';
import type { Links } from './links.ts';
import type { Roster } from './roster.ts';

const READ_TIMEOUT_MS = 60_000;
const WRITE_TIMEOUT_MS = 10 * 60_000;

function family(prefix: string, names: string): string[] {
  return names.split(' ').map((name) => prefix + name);
}

const READS = new Set([
  'model/list',
  'evener/instance/list',
  ...family('evener/launch/', 'resolve schema getLayer'),
  ...family('evener/marketplace/', 'list browse refresh'),
  ...family('evener/plugin/', 'list preview checkUpdates'),
  ...family('evener/auth/', 'status test list'),
  'evener/settings/agentsDoc/get',
  ...family('evener/', 'paths/complete path/validate projects/recent harnesses/list'),
  ...family('evener/', 'spawn/slashCatalog git/head'),
]);

const WRITE_SCOPES = new Map<string, Scope>([
  ...[
    ...family('evener/instance/', 'create edit remove setDefault'),
    ...family('evener/auth/', 'login/start login/complete logout device/start device/poll'),
    ...family('evener/auth/', 'apiKey/set apiKey/clear apiKey/conditionalSet credentialJson/set'),
  ].map((method) => [method, 'credentials:write'] as const),
  ...[
    ...family('evener/launch/', 'setLayer trustRepo'),
    ...family('evener/marketplace/', 'add remove edit'),
    ...family('evener/plugin/', 'install upgrade remove enable disable setAutoUpgrade checkNow'),
    'evener/settings/agentsDoc/set',
  ].map((method) => [method, 'hosts:write'] as const),
  ['evener/dirs/create', 'sessions:write'],
]);

export const FORWARDED_METHODS: readonly string[] = [...READS, ...WRITE_SCOPES.keys()];

/** The hub-wide notifications that reach clients inside `evener/host/notification`. */
export const WRAPPED_NOTIFICATIONS: ReadonlySet<string> = new Set([
  ...family('evener/', 'auth/updated launch/updated marketplace/updated plugin/updated'),
  'evener/settings/agentsDoc/changed',
]);

/** Whether a client's calls of this method must reach the host in the order they were sent. */
export function isOrdered(method: string): boolean {
  return WRITE_SCOPES.has(method) || method === 'evener/marketplace/refresh';
}

/** Passes one allow-listed call to a host. Its params, result and errors are not touched. */
export async function forwardRequest(
  { roster, links }: { roster: Roster; links: Links },
  actor: Actor,
  request: { host: string; method: string; params?: unknown },
): Promise<unknown> {
  const { method, params = {} } = request;
  const writeScope = WRITE_SCOPES.get(method);
  requireScope(actor, writeScope ?? 'read');
  const host = await roster.require(actor, request.host.trim());
  if (!writeScope && !READS.has(method)) {
    throw invalidRequest(
      `${JSON.stringify(method.slice(0, 200))} cannot be forwarded to a host.`,
      'docs/api.md lists the methods that can.',
    );
  }
  const link = await links.toAttached(host);
  const { client } = await link.bridge(isOrdered(method) ? 'settings' : 'queries');
  try {
    return await client.request(method, params, writeScope ? WRITE_TIMEOUT_MS : READ_TIMEOUT_MS);
  } catch (error) {
    if (!(error instanceof NoReply)) throw error;
    const message = `${host.name} did not answer ${method}: ${error.message}.`;
    if (!writeScope || !error.sent) throw new DroverError('hub_unavailable', message, 'Try again.');
    throw new DroverError('outcome_unknown', message, 'Check whether it took effect, then retry.', {
      mutationOutcome: 'unknown',
      retryDisposition: 'blocked',
    });
  }
}
