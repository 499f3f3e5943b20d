import { type Actor, hasScope, requireScope } from '#api/actor';
import { OPERATOR } from '#api/cordon-text';
import { type DrainStatus, MAX_LISTED_TURNS } from '#api/cordons';
import { DroverError, explain } from '#api/error';
import { NoReply, WireError } from '#appwire/errors';
import { pause } from '#async/repeat';
import { recordEvent } from '#events/log';
import { listRunningTurns } from '#host-shell/running-turns';
import { cordonHost } from '#hosts/cordon';
import { hostNotFound, viewHost } from '#hosts/hosts';
import { transact, type Db } from '#store/database';
import type { Store } from '#store/store';
import { countStarts } from './admission.ts';
import type { HostCache } from './host-cache.ts';
import type { Links } from './links.ts';

const POLL_MS = 500;
const MAX_QUOTED_CHARS = 500;
const QUEUE_WAIT_MS = 30_000;

export interface DrainServices extends Store {
  hostCache: HostCache;
  links: Links;
}

async function sessionsAtWork(
  { hostCache, links }: DrainServices,
  actor: Actor,
  name: string,
): Promise<string[]> {
  const link = await links.toAttached(await hostCache.require(actor, name));
  const { bridge, release } = await link.lease('slow', {
    caller: { actor },
    waitMs: QUEUE_WAIT_MS,
  });
  return listRunningTurns(bridge.client, name).finally(release);
}

/** Checks once whether turns are still running on a host. It does not wait for them, and changes nothing. */
export async function drainStatus(
  services: DrainServices,
  actor: Actor,
  name: string,
): Promise<DrainStatus> {
  if (!hasScope(actor, 'hosts:operate')) requireScope(actor, 'read');
  const { db } = services;
  const view = await viewHost(db, actor, name.trim());
  if (!view || view.removed) throw hostNotFound(name);
  const known = { host: view.name, cordoned: view.cordons !== undefined };
  // Counted before the turns are listed, so that a start which finishes in between appears in one of the two.
  const starting = await countStarts(db, view.name);
  try {
    const refs = await sessionsAtWork(services, actor, view.name);
    const running = starting + refs.length;
    const sessions = refs.slice(0, MAX_LISTED_TURNS);
    return { ...known, state: running > 0 ? 'busy' : 'idle', running, sessions };
  } catch (error) {
    if (![DroverError, NoReply, WireError].some((kind) => error instanceof kind)) throw error;
    const problem = explain(error).slice(0, MAX_QUOTED_CHARS);
    return { ...known, state: 'unknown', running: starting, sessions: [], problem };
  }
}

function recordDrained(db: Db, actor: Actor, host: string): Promise<void> {
  return transact(db, async (tx) => {
    const first = await tx
      .updateTable('cordons')
      .set({ drained: true })
      .where((row) => row.and({ host, holder: OPERATOR, drained: false }))
      .returning('host')
      .executeTakeFirst();
    if (first) await recordEvent(tx, actor, { type: 'host.drained', host });
  });
}

/** Waits until a host is idle, its cordon is lifted or `performance.now()` passes the deadline. */
export async function awaitDrained(
  services: DrainServices,
  actor: Actor,
  host: string,
  deadline: number,
  signal: AbortSignal,
): Promise<DrainStatus> {
  for (;;) {
    const status = await drainStatus(services, actor, host);
    if (status.state === 'idle') await recordDrained(services.db, actor, host);
    if (status.state === 'idle' || !status.cordoned || performance.now() >= deadline) return status;
    await pause(POLL_MS, signal);
    if (signal.aborted) return status;
  }
}

export async function drainHost(
  services: DrainServices,
  actor: Actor,
  name: string,
  { reason, waitSec = 0 }: { reason?: string; waitSec?: number },
  signal: AbortSignal,
): Promise<DrainStatus> {
  const deadline = performance.now() + waitSec * 1000;
  const host = await cordonHost(services, actor, name, { reason });
  return awaitDrained(services, actor, host.name, deadline, signal);
}
