import { type Actor, requireScope } from '#api/actor';
import { DroverError } from '#api/error';
import type { Receipt } from '#api/navigation';
import { coalesce } from '#async/repeat';
import type { Tx } from '#store/database';
import type { Store } from '#store/store';
import { Announcer } from './announcer.ts';
import { type ArchivedPage, type ArchivedParams, listArchived } from './archived.ts';
import { type Marked, sessionOf } from './marks.ts';
import { asOnlyWriter, needsProjection, project, projectPending } from './projection.ts';
import { NeverExisted, readResource, type ReadResponse } from './read.ts';
import type { ReadRequest } from './request.ts';
import { findView, openView, type View } from './views.ts';

/** A view's log has grown. */
export const ANNOUNCED_TOPIC = 'navigation announced';

/** The fleet's sessions as a tree, the same on every replica. */
export class Navigation {
  readonly announcer: Announcer;
  readonly #store: Store;
  #isBacklogged = false;

  /** Projects one batch of pending changes, which includes whatever changed just before the call. */
  readonly #project = coalesce(async () => {
    const { announced, isDone } = await projectPending(this.#store.db);
    this.#isBacklogged = !isDone;
    if (announced) this.#store.wakeups.publish(ANNOUNCED_TOPIC);
  });

  constructor(store: Store) {
    this.#store = store;
    this.announcer = new Announcer(store.db);
  }

  /** Resolves true if there is more to do. Comparing the hosts costs a row for each. */
  async catchUp(options: { hostsToo: boolean }): Promise<boolean> {
    const query = this.#store.db.selectNoFrom(needsProjection(options).as('isBehind'));
    if (!(await query.executeTakeFirstOrThrow()).isBehind) return false;
    await this.#project();
    return this.#isBacklogged;
  }

  async read(actor: Actor, request: ReadRequest): Promise<ReadResponse> {
    const read = async (tx: Tx, view: View): Promise<ReadResponse> =>
      readResource(
        tx,
        view,
        request,
        request.resource === 'location' ? await sessionOf(tx, request.ref) : undefined,
      );
    try {
      return await this.#inView(actor, read);
    } catch (error) {
      if (!(error instanceof NeverExisted)) throw error;
      // Catches up first, because a client asks for a session's location as soon as it has started it.
      await this.#project();
      return this.#inView(actor, read);
    }
  }

  listArchived(actor: Actor, params: ArchivedParams): Promise<ArchivedPage> {
    return this.#inView(actor, (tx, view) => listArchived(tx, view, params));
  }

  /** Commits a mark together with what it does to navigation. */
  async mark(
    actor: Actor,
    change: (tx: Tx) => Promise<Marked>,
  ): Promise<{ ok: true; navigation: Receipt }> {
    requireScope(actor, 'sessions:write');
    await this.#project();
    const answer = await asOnlyWriter(this.#store.db, async (tx) => {
      const { id } = await openView(tx, actor.selector);
      const { result, ...touched } = await change(tx);
      const targets = (await project(tx, touched)).get(id)?.targets ?? [];
      return { ok: true as const, ...result, navigation: { generation_id: id, targets } };
    });
    this.#store.wakeups.publish(ANNOUNCED_TOPIC);
    return answer;
  }

  /** The returned function gives the receipt for whatever has happened since this call. */
  async beginReceipt(actor: Actor): Promise<() => Promise<Receipt>> {
    const { db } = this.#store;
    const { id, serial } = await openView(db, actor.selector);
    return async () => {
      await this.#project();
      const log = await db
        .selectFrom('navigation_log')
        .select('invalidated')
        .where('view_id', '=', id)
        .where('serial', '>', serial)
        .orderBy('serial')
        .execute();
      const all = log.flatMap(({ invalidated }) => invalidated?.targets ?? []);
      const latest = new Map(
        all.map((target) => [JSON.stringify({ ...target, revision: 0 }), target]),
      );
      return { generation_id: id, targets: [...latest.values()] };
    };
  }

  /** In one snapshot, so that a response's rows, counts and revision belong together. */
  async #inView<Result>(
    actor: Actor,
    read: (tx: Tx, view: View) => Promise<Result>,
  ): Promise<Result> {
    requireScope(actor, 'read');
    const { db } = this.#store;
    const attempt = (): Promise<Result | undefined> =>
      db
        .transaction()
        .setIsolationLevel('repeatable read')
        .execute(async (tx) => {
          const view = await findView(tx, actor.selector);
          return view?.built ? read(tx, view) : undefined;
        });
    const first = await attempt();
    if (first) return first;
    await openView(db, actor.selector);
    await this.#project();
    const second = await attempt();
    if (second) return second;
    throw new DroverError('store_unavailable', 'Navigation is being rebuilt.', 'Try again.');
  }
}
