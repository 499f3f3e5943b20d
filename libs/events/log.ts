import type { Actor } from '#api/actor';
import type { Db, Tx } from '#store/database';
import { DAY_MS, fromNow, json } from '#store/values';

const RETENTION_MS = 365 * DAY_MS;

export type EventType =
  | `token.${'created' | 'rotated' | 'revoked' | 'taken_over'}`
  | `host.${'added' | 'updated' | 'removed' | 'attached' | 'detached' | 'adopted'}`
  | `host.${'online' | 'offline' | 'key_pinned' | 'hub_started' | 'uninstalled'}`
  | `host.${'service_installed' | 'default_changed' | 'planned' | 'labelled'}`
  | `ssh_key.${'rotation_started' | 'upload_erased' | 'host_moved' | 'rotation_finished'}`
  | `remnant.${'opened' | 'cleared' | 'recovered'}`
  | `release.${'added' | 'removed' | 'targeted'}`
  | `operation.${'created' | 'resumed' | 'cancel_requested' | 'finished'}`
  | `credential.${'set' | 'cleared' | 'pushed' | 'revoke_requested' | 'revoked'}`;

export interface NewEvent {
  type: EventType;
  host?: string;
  /** Never a secret: this is also the audit log. */
  data?: object;
}

/** Takes the transaction that makes the change, so that neither commits without the other. */
export async function recordEvent(tx: Tx, actor: Actor, event: NewEvent): Promise<void> {
  await tx
    .insertInto('events')
    .values({
      type: event.type,
      host: event.host,
      actor: actor.name,
      request_id: actor.requestId,
      data: json(event.data ?? {}),
    })
    .execute();
}

export async function pruneEvents(db: Db): Promise<void> {
  await db.deleteFrom('events').where('at', '<', fromNow(-RETENTION_MS)).execute();
}
