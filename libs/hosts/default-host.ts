import { type Actor, canSee, requireScope, requireWholeFleet } from '#api/actor';
import { recordEvent } from '#events/log';
import { type Db, lockUntilCommit, transact } from '#store/database';
import type { Store } from '#store/store';
import { Topic } from './context.ts';
import { requireHost } from './hosts.ts';

export async function getDefaultHost(db: Db, actor: Actor): Promise<string | undefined> {
  requireScope(actor, 'read');
  const host = await db
    .selectFrom('installation')
    .innerJoin('hosts', 'hosts.name', 'installation.default_host')
    .select(['name', 'labels'])
    .executeTakeFirst();
  return host && canSee(actor, host.labels) ? host.name : undefined;
}

export async function setDefaultHost(store: Store, actor: Actor, given: string): Promise<string> {
  requireScope(actor, 'hosts:write');
  requireWholeFleet(actor, 'Choosing the default host');
  const chosen = await transact(store.db, async (tx) => {
    await lockUntilCommit(tx, 'registry');
    const { name } = await requireHost(tx, actor, given);
    await tx.updateTable('installation').set({ default_host: name }).execute();
    await recordEvent(tx, actor, { type: 'host.default_changed', host: name });
    return name;
  });
  store.wakeups.publish(Topic.hosts);
  return chosen;
}
