import { type Static, Type } from 'typebox';
import { Value } from 'typebox/value';
import type { OpenedCredential } from '#access/vault';
import type { HostKeyReport } from '#api/credentials';
import { DroverError, explain } from '#api/error';
import type { AppWireClient } from '#appwire/client';
import { WireCode, WireError } from '#appwire/errors';
import { isObject } from '#appwire/protocol';
import { formatRef, parseRef } from '#appwire/refs';
import { isLive, type Thread } from '#appwire/threads';

const MAX_REASON_CHARS = 500;
export const MAX_NAMED_SESSIONS = 1000;
export const NO_SUCH_PROVIDER = 'the host has no provider of this name';
const KEYLESS_SCHEMES = ['oauth-openai-codex', 'gcp-adc', 'none'];
const HOST_ACTIONS = ['added', 'updated', 'skipped'] as const;

const list = <Item extends Parameters<typeof Type.Array>[0]>(item: Item) =>
  Type.Optional(Type.Union([Type.Array(item), Type.Null()]));
const auth = Type.Optional(Type.String());

const Instances = Type.Object({
  instances: list(Type.Object({ name: Type.String(), auth })),
  availableProviders: list(
    Type.Object({ id: Type.String(), auth, implicit: Type.Optional(Type.Boolean()) }),
  ),
  writesRefused: Type.Optional(Type.Boolean()),
});
export type Instances = Static<typeof Instances>;

export type KeyResult = HostKeyReport['results'][number];

export async function listInstances(host: string, client: AppWireClient): Promise<Instances> {
  const listed = await client.request('evener/instance/list', {}).catch((error: unknown) => {
    const message = `${host} did not list its providers: ${explain(error).slice(0, MAX_REASON_CHARS)}.`;
    throw new DroverError('hub_unavailable', message, 'Try again.');
  });
  if (Value.Check(Instances, listed) && !listed.writesRefused) return listed;
  throw new DroverError(
    'internal',
    `${host} refuses changes to its providers.`,
    "Repair the hub's provider settings on the host.",
  );
}

/** The host's own spelling of a provider, if it has one. */
export function matchProvider(
  { instances, availableProviders }: Instances,
  provider: string,
): { name: string; auth?: string } | undefined {
  const implicit = (availableProviders ?? [])
    .filter((candidate) => candidate.implicit)
    .map(({ id, auth: scheme }) => ({ name: id, auth: scheme }));
  return [...(instances ?? []), ...implicit].find(({ name }) => name.toLowerCase() === provider);
}

/** Why this key should not be sent to the host, if there is a reason. */
export function reasonToSkip(
  match: { auth?: string } | undefined,
  value: string,
): string | undefined {
  if (!match) return NO_SUCH_PROVIDER;
  if (/^[[{]/.test(value)) return 'the value is credential JSON, not an API key';
  if (KEYLESS_SCHEMES.includes(match.auth ?? '')) return `the host signs in with ${match.auth}`;
  return undefined;
}

/** Offers one key. The host accepts it only if its own key has not changed since it was listed. */
export async function sendKey(
  client: AppWireClient,
  provider: string,
  { provider: instance, value }: OpenedCredential,
): Promise<KeyResult> {
  // A host's messages are stored and shown, and might quote the key.
  const scrub = (text: string): string => text.replaceAll(value, '…').slice(0, MAX_REASON_CHARS);
  try {
    const status = await client.request('evener/auth/status', { provider });
    const { activeSource, configRevision } = isObject(status) ? status : {};
    const answer = await client.request('evener/auth/apiKey/conditionalSet', {
      provider,
      value,
      expectedSource: activeSource,
      expectedRevision: configRevision,
    });
    const { action: given, reason } = isObject(answer) ? answer : {};
    const action = HOST_ACTIONS.find((known) => known === given);
    if (!action)
      throw new Error(`the host answered with the unknown action ${JSON.stringify(given)}`);
    return { instance, action, reason: typeof reason === 'string' ? scrub(reason) : undefined };
  } catch (error) {
    return { instance, action: 'failed', reason: scrub(explain(error)) };
  }
}

export async function clearKey(
  client: AppWireClient,
  instances: Instances,
  provider: string,
): Promise<void> {
  const match = matchProvider(instances, provider);
  await client
    .request('evener/auth/apiKey/clear', { provider: match?.name ?? provider })
    .catch((error: unknown) => {
      // A hub that does not know the provider has no key for it, and would refuse for ever.
      const isUnknown = error instanceof WireError && error.code === WireCode.invalidParams;
      if (match || !isUnknown) throw error;
    });
}

function mayHoldOldKey({ status, drover }: Partial<Thread>): boolean {
  const type = status?.type ?? 'closed';
  return drover?.capabilities?.currentKeys ? type === 'active' : isLive(type);
}

/** The sessions that may still hold a key which has just been replaced or cleared. */
export async function listLiveSessions(host: string, client: AppWireClient): Promise<string[]> {
  const { data } = await client.request<{ data: Partial<Thread>[] | null }>('thread/list', {});
  return (data ?? [])
    .filter(mayHoldOldKey)
    .flatMap((thread) => parseRef(thread.evener?.ref) ?? [])
    .slice(0, MAX_NAMED_SESSIONS)
    .map(({ id }) => formatRef(host, id));
}
