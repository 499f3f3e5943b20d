import { isDeepStrictEqual } from 'node:util';
import { type Actor, type Labels, requireScope, requireWholeFleet } from '#api/actor';
import type { HostView } from '#api/hosts';
import { checkLabels } from '#api/labels';
import { recordEvent } from '#events/log';
import type { Tx } from '#store/database';
import type { Store } from '#store/store';
import { json } from '#store/values';
import { changeHost, type Host } from './hosts.ts';

/** The labels after a merge patch, in which null removes a key. */
export function patchedLabels(current: Labels, patch: Record<string, string | null>): Labels {
  return Object.fromEntries(
    Object.entries({ ...current, ...patch }).filter(
      (pair): pair is [string, string] => pair[1] !== null,
    ),
  );
}

/** For a caller that holds the registry lock and has checked the rights. */
export async function applyLabels(
  tx: Tx,
  actor: Actor,
  host: Pick<Host, 'name' | 'labels'>,
  given: Labels,
): Promise<void> {
  const labels = { ...checkLabels(given) };
  if (!isDeepStrictEqual(labels, host.labels)) {
    await tx
      .updateTable('hosts')
      .set({ labels: json(labels) })
      .where('name', '=', host.name)
      .execute();
    const data = { labels, previous: host.labels };
    await recordEvent(tx, actor, { type: 'host.labelled', host: host.name, data });
  }
}

/** The host's generation and its links stay as they are. */
export async function labelHost(
  store: Store,
  actor: Actor,
  name: string,
  change: (current: Labels) => Labels,
): Promise<HostView> {
  requireScope(actor, 'hosts:write');
  requireWholeFleet(actor, 'Setting a label');
  return changeHost(store, actor, name, (tx, host) =>
    applyLabels(tx, actor, host, change(host.labels)),
  );
}
