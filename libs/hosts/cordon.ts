import { type Actor, requireScope } from '#api/actor';
import { OPERATOR } from '#api/cordon-text';
import type { HostView } from '#api/hosts';
import { recordEvent } from '#events/log';
import type { Tx } from '#store/database';
import type { Store } from '#store/store';
import { storable } from '#store/values';
import { changeHost } from './hosts.ts';

/** A host can have one cordon from each holder, and accepts new sessions only when it has none. */
export type Holder = typeof OPERATOR | `rollout ${string}`;

export function rolloutHolder(rolloutId: string | number): Holder {
  return `rollout ${rolloutId}`;
}

/** The actor, able to start sessions on the hosts that `holder` has cordoned. */
export function asHolder(actor: Actor, holder: Holder): Actor {
  return { ...actor, cordonHolder: holder };
}

/**
 * For a caller that has checked the actor and the host, and has a transaction of its own. Setting a
 * cordon again keeps it, and replaces its reason if one is given.
 */
export async function setCordon(
  tx: Tx,
  actor: Actor,
  host: string,
  holder: Holder,
  given?: string,
): Promise<void> {
  const reason = given && storable(given);
  const changed = await tx
    .insertInto('cordons')
    .values({ host, holder, actor: actor.name, reason })
    .onConflict((conflict) => {
      const same = conflict.columns(['host', 'holder']);
      if (reason === undefined) return same.doNothing();
      return same
        .doUpdateSet({ reason, actor: actor.name })
        .where('cordons.reason', 'is distinct from', reason);
    })
    .returning('host')
    .executeTakeFirst();
  if (changed)
    await recordEvent(tx, actor, { type: 'host.cordoned', host, data: { holder, reason } });
}

/** Lifts the cordons that match the given fields. `{ holder }` alone lifts all of a rollout's. */
export async function liftCordons(
  tx: Tx,
  actor: Actor,
  which: { host: string; holder?: Holder } | { host?: string; holder: Holder },
): Promise<void> {
  const lifted = await tx
    .deleteFrom('cordons')
    .where((row) => row.and(which))
    .returning(['host', 'holder'])
    .execute();
  for (const { host, holder } of lifted)
    await recordEvent(tx, actor, { type: 'host.uncordoned', host, data: { holder } });
}

/** Keeps new sessions off a host. Its generation and its links stay as they are. */
export async function cordonHost(
  store: Store,
  actor: Actor,
  name: string,
  { holder = OPERATOR, reason }: { holder?: Holder; reason?: string } = {},
): Promise<HostView> {
  requireScope(actor, 'hosts:operate');
  return changeHost(store, actor, name, (tx, { name: host }) =>
    setCordon(tx, actor, host, holder, reason),
  );
}

/** Lifts one holder's cordon, or with `force` everyone's. */
export async function uncordonHost(
  store: Store,
  actor: Actor,
  name: string,
  { holder = OPERATOR, force }: { holder?: Holder; force?: boolean } = {},
): Promise<HostView> {
  requireScope(actor, 'hosts:operate');
  return changeHost(store, actor, name, (tx, { name: host }) =>
    liftCordons(tx, actor, force ? { host } : { host, holder }),
  );
}
