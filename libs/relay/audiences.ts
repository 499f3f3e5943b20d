import { isObject } from '#appwire/protocol';
import { family } from '#connections/forward';
import { CATALOG } from './shapes.ts';

/**
 * Who hears a notification that a host sends.
 * - `session`: the clients that follow its session.
 * - `host`: all who may see the host, inside `evener/host/notification`.
 * - `default`: the same, and also unwrapped if it comes from the default host.
 * - `drover`: nobody. It is about the hub's own directory, and only Drover may speak of Drover's.
 */
export type Audience = 'session' | 'host' | 'default' | 'drover';

const HUB_WIDE: [methods: string[], audience: Audience][] = [
  // Unwrapped, this one concerns Drover's vault.
  [['evener/auth/updated'], 'host'],
  [family('evener/', 'launch/updated marketplace/updated plugin/updated'), 'default'],
  [['evener/settings/agentsDoc/changed'], 'default'],
  [family('evener/', 'attention/changed navigation/invalidated notices/changed'), 'drover'],
  [family('evener/settings/', 'transcriptDisplay/changed keybindings/changed'), 'drover'],
  [['evener/host/notification'], 'drover'],
];

export const AUDIENCES: ReadonlyMap<string, Audience> = new Map([
  ...Object.keys(CATALOG.notifications).map((method) => [method, 'session'] as const),
  ...HUB_WIDE.flatMap(([methods, audience]) =>
    methods.map((method) => [method, audience] as const),
  ),
]);

/** These share a Redis connection with every wake-up, and a larger one would delay those. */
const MAX_HUB_WIDE_BYTES = 2 * 1024 * 1024;

export interface Notification {
  method: string;
  /** JSON text, since a parse would round 64-bit integers. */
  params: string;
}

/** What every client that may see `host` is sent for a notification on its watcher's bridge. */
export function hubWide(
  host: string,
  isDefault: boolean,
  { method, params, text }: { method: string; params: unknown; text: Buffer | undefined },
  onTooLarge?: () => void,
): Notification[] {
  const namesSession = isObject(params) && Boolean(params.ref || params.threadId);
  const audience = AUDIENCES.get(method) ?? (namesSession ? 'session' : 'host');
  if (audience === 'session' || audience === 'drover') return [];
  if (text && text.length > MAX_HUB_WIDE_BYTES) {
    onTooLarge?.();
    return [];
  }
  const own = { method, params: text?.toString() ?? '{}' };
  const wrapped = {
    method: 'evener/host/notification',
    params: `{"host":${JSON.stringify(host)},"method":${JSON.stringify(method)},"params":${own.params}}`,
  };
  return audience === 'default' && isDefault ? [wrapped, own] : [wrapped];
}
