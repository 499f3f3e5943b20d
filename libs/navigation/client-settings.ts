import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { sql } from 'kysely';
import { type Actor, type Labels, requireScope } from '#api/actor';
import type { DisplayConfig, KeybindingsConfig } from '#api/client-settings';
import { DroverError } from '#api/error';
import { formatSelector } from '#api/labels';
import { recordEvent } from '#events/log';
import { CachedQuery } from '#store/cached-query';
import { type Db, lockUntilCommit, transact, type Tx } from '#store/database';
import { json } from '#store/values';
import type { Wakeups } from '#store/wakeups';

export const CLIENT_SETTINGS_TOPIC = 'client settings';

const KEY = sql<string>`audience || ' ' || name`;

function preset(level: DisplayConfig['content']['level']): DisplayConfig {
  return {
    version: 1,
    content: { kind: 'preset', level },
    advanced: {
      roundTimings: false,
      tokenCounts: false,
      estimatedCost: false,
      systemEvents: false,
      promptEvents: false,
      hookExits: 'none',
    },
  };
}

const DEFAULTS = {
  keybindings: { version: 1, rules: [] } satisfies KeybindingsConfig,
  desktop: preset('tools'),
  mobile: preset('intent'),
};

export type SettingName = keyof typeof DEFAULTS;

export interface Revised {
  revision: number;
  config: object;
}

interface Revision {
  key: string;
  revision: number;
}

export interface SettingChange {
  /** Whose setting it is. */
  selector: Labels;
  method: string;
  params: object;
}

/** A setting in the form used by both a patch's result and its notification. */
export function onTheWire(name: SettingName, { revision, config }: Revised): object {
  return name === 'keybindings' ? { ...config, revision } : { layout: name, revision, config };
}

function audienceOf({ selector }: Actor): string {
  const sorted = Object.entries(selector).sort(([a], [b]) => (a < b ? -1 : 1));
  return createHash('sha256').update(JSON.stringify(sorted)).digest('base64url');
}

async function current(db: Db | Tx, actor: Actor, name: SettingName): Promise<Revised> {
  const stored = await db
    .selectFrom('client_settings')
    .select(['revision', 'config'])
    .where('audience', '=', audienceOf(actor))
    .where('name', '=', name)
    .executeTakeFirst();
  return stored ?? { revision: 0, config: DEFAULTS[name] };
}

function stale(name: SettingName, held: Revised): DroverError {
  const data =
    name === 'keybindings' ? { current: onTheWire(name, held) } : { layout: name, current: held };
  const message = `The ${name} settings are at revision ${held.revision}.`;
  return new DroverError('conflict', message, 'Make the change on that revision.', data);
}

/**
 * Keybindings and transcript display. Tokens with the same selector share them, so one that is
 * limited to some hosts changes nothing for the others.
 */
export class ClientSettings {
  readonly #db: Db;
  readonly #wakeups: Wakeups;
  readonly #listeners = new Set<(change: SettingChange) => void>();
  /** The revisions that this replica has announced, by audience and name. */
  #announced = new Map<string, number>();

  /** Announces what has changed in Postgres. A wake-up only makes that happen sooner. */
  readonly revisions: CachedQuery<Revision>;

  constructor(db: Db, wakeups: Wakeups) {
    this.#db = db;
    this.#wakeups = wakeups;
    this.revisions = new CachedQuery(db, this.#selectRevisions(), (all) => this.#announce(all));
  }

  /** Returns the function that stops listening. */
  onChange(listener: (change: SettingChange) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  async get(actor: Actor, name: SettingName): Promise<Revised> {
    requireScope(actor, 'read');
    return current(this.#db, actor, name);
  }

  async patch(
    actor: Actor,
    name: SettingName,
    { expectedRevision, config }: { expectedRevision: number; config: object },
  ): Promise<Revised> {
    requireScope(actor, 'sessions:write');
    const audience = audienceOf(actor);
    const patched = await transact(this.#db, async (tx) => {
      await lockUntilCommit(tx, `client settings ${audience}`);
      const held = await current(tx, actor, name);
      if (held.revision !== expectedRevision) throw stale(name, held);
      if (isDeepStrictEqual(held.config, config)) return held;
      const revision = held.revision + 1;
      const change = { revision, config: json(config) };
      await tx
        .insertInto('client_settings')
        .values({ audience, name, selector: json(actor.selector), ...change })
        .onConflict((conflict) => conflict.columns(['audience', 'name']).doUpdateSet(change))
        .execute();
      await recordEvent(tx, actor, {
        type: 'preferences.changed',
        data: { name, revision, selector: formatSelector(actor.selector) },
      });
      return { revision, config };
    });
    this.#wakeups.publish(CLIENT_SETTINGS_TOPIC);
    return patched;
  }

  #selectRevisions() {
    return this.#db.selectFrom('client_settings').select([KEY.as('key'), 'revision']);
  }

  async #announce(all: Revision[]): Promise<void> {
    const moved = all.filter((row) => this.#announced.get(row.key) !== row.revision);
    const isMoved = sql<boolean>`${KEY} = any(${moved.map((row) => row.key)})`;
    const changed =
      moved.length > 0
        ? await this.#selectRevisions()
            .select(['name', 'selector', 'config'])
            .where(isMoved)
            .execute()
        : [];
    this.#announced = new Map([...all, ...changed].map((row) => [row.key, row.revision]));
    for (const { name, selector, ...revised } of changed) {
      const subject = name === 'keybindings' ? name : 'transcriptDisplay';
      const method = `evener/settings/${subject}/changed`;
      const params = onTheWire(name as SettingName, revised);
      for (const listener of this.#listeners) listener({ selector, method, params });
    }
  }
}

/** Forgets the settings of a selector that no token has any more. The whole fleet's stay. */
export async function pruneClientSettings(db: Db): Promise<void> {
  await sql`delete from client_settings where selector <> '{}' and not exists (
    select from tokens where tokens.selector = client_settings.selector)`.execute(db);
}
