// Favorites, archive decisions and seen marks. Drover keeps them, and tells no host.
import { sql } from 'kysely';
import { type Static, Type } from 'typebox';
import type { Actor } from '#api/actor';
import { invalidRequest } from '#api/error';
import { LOCAL_SOURCE } from '#appwire/protocol';
import { parseRef } from '#appwire/refs';
import { MAX_ID_CHARS } from '#directory/session-table';
import { recordEvent } from '#events/log';
import { DEFAULT_HOST, hostNotFound } from '#hosts/hosts';
import type { Tx } from '#store/database';
import { currentTime, DAY_MS, json, NOW } from '#store/values';
import { dismissItems } from './inbox-items.ts';
import { refOf, type SessionKey } from './keys.ts';
import type { Touched } from './projection.ts';
import { Id } from './request.ts';
import { NO_PROJECT } from './thread-facts.ts';
import { isVisibleTo } from './views.ts';

/** The result of changing a mark, and what the change touched. */
export interface Marked<Result extends object = object> extends Touched {
  result: Result;
}

const Source = Type.Optional(Type.String({ maxLength: 256, pattern: '^[^\\u0000]*$' }));
const ProjectKey = Type.String({ ...Id, maxLength: 256 });

export const FavoriteParams = Type.Object({
  kind: Type.Enum(['project']),
  id: ProjectKey,
  favorited: Type.Boolean(),
  source: Source,
});
export const ArchiveParams = Type.Object({
  kind: Type.Enum(['project', 'session']),
  id: Id,
  archived: Type.Boolean(),
  workingDir: Type.Optional(Type.String()),
  source: Source,
});
export const SeenParams = Type.Object({
  sessions: Type.Array(
    Type.Object({
      ref: Id,
      seenThrough: Type.Optional(Type.Integer({ minimum: 0 })),
      unread: Type.Optional(Type.Boolean()),
    }),
    { minItems: 1, maxItems: 500 },
  ),
});

async function requireHosts(tx: Tx, actor: Actor, names: string[]): Promise<void> {
  const known = await tx
    .selectFrom('navigation_hosts')
    .select('name')
    .where('name', 'in', names)
    .where(isVisibleTo(actor.selector))
    .execute();
  const unknown = names.find((name) => !known.some((host) => host.name === name));
  if (unknown !== undefined) throw hostNotFound(unknown);
}

/** A bare id is `local`'s, and `local` is the default host. Undefined if it can name no session. */
export async function sessionOf(tx: Tx, given: string): Promise<SessionKey | undefined> {
  const ref = parseRef(given.includes(':') ? given : `${LOCAL_SOURCE}:${given}`);
  if (!ref || ref.id.length > MAX_ID_CHARS) return undefined;
  if (ref.source !== LOCAL_SOURCE) return { host: ref.source, id: ref.id };
  const { host } = await tx.selectNoFrom(DEFAULT_HOST.as('host')).executeTakeFirstOrThrow();
  return host === null ? undefined : { host, id: ref.id };
}

async function requireSessionKeys(tx: Tx, actor: Actor, refs: string[]): Promise<SessionKey[]> {
  const keys: SessionKey[] = [];
  for (const ref of refs) {
    const key = await sessionOf(tx, ref);
    if (!key)
      throw invalidRequest(
        `${JSON.stringify(ref.slice(0, 100))} names no session.`,
        'Give HOST:ID.',
      );
    keys.push(key);
  }
  await requireHosts(tx, actor, [...new Set(keys.map(({ host }) => host))]);
  return keys;
}

function isLocal(source: string | undefined): source is undefined | '' | typeof LOCAL_SOURCE {
  return !source || source === LOCAL_SOURCE;
}

/** Drover has no sessions of its own, so `local` stands for every host that has the project. */
async function ownersOf(
  tx: Tx,
  actor: Actor,
  key: string,
  source: string | undefined,
): Promise<{ host: string; dir?: string }[]> {
  const owners = await tx
    .selectFrom('navigation_tallies')
    .innerJoin('navigation_hosts', 'navigation_hosts.name', 'host')
    .select(['host', 'dir'])
    .where('project_key', '=', key)
    .where(isVisibleTo(actor.selector))
    .execute();
  if (isLocal(source)) return owners;
  await requireHosts(tx, actor, [source]);
  return [owners.find(({ host }) => host === source) ?? { host: source }];
}

async function markProject(
  tx: Tx,
  actor: Actor,
  key: string,
  owners: { host: string }[],
  [mark, isSet]: ['favorite' | 'archived', boolean],
): Promise<Marked> {
  const hosts = owners.map(({ host }) => host);
  await sql`insert into project_marks (project_key, host)
    select ${key}, unnest(${hosts}::text[]) on conflict do nothing`.execute(tx);
  const changed = await tx
    .updateTable('project_marks')
    .set({ [mark]: isSet, touched_at: NOW })
    .where('project_key', '=', key)
    .where(sql<boolean>`host = any(${hosts})`)
    .where(mark, '<>', isSet)
    .returning('host')
    .execute();
  const type = mark === 'favorite' ? 'mark.favorited' : 'mark.archived';
  for (const { host } of changed)
    await recordEvent(tx, actor, { type, host, data: { project: key, [mark]: isSet } });
  return { result: {}, projects: changed.map(({ host }) => ({ host, key })) };
}

export async function setFavorite(
  tx: Tx,
  actor: Actor,
  params: Static<typeof FavoriteParams>,
): Promise<Marked> {
  const owners = await ownersOf(tx, actor, params.id, params.source);
  return markProject(tx, actor, params.id, owners, ['favorite', params.favorited]);
}

async function archiveProject(
  tx: Tx,
  actor: Actor,
  params: Static<typeof ArchiveParams>,
): Promise<Marked> {
  const { id, source, workingDir } = params;
  if (id === NO_PROJECT || id.length > 256)
    throw invalidRequest(
      'That is no project that can be archived.',
      'Archive its sessions one by one.',
    );
  if (isLocal(source) && !workingDir)
    throw invalidRequest('Archiving a project needs its workingDir or its source.', 'Add one.');
  const owners = await ownersOf(tx, actor, id, source);
  if (workingDir && owners.some(({ dir }) => dir && dir !== workingDir))
    throw invalidRequest(
      'workingDir is not the directory of that project.',
      'Read the project again.',
    );
  return markProject(tx, actor, id, owners, ['archived', params.archived]);
}

export async function setArchived(
  tx: Tx,
  actor: Actor,
  params: Static<typeof ArchiveParams>,
): Promise<Marked> {
  if (params.kind === 'project') return archiveProject(tx, actor, params);
  if (!isLocal(params.source))
    throw invalidRequest(
      'A session is archived without a source.',
      'Give its whole ref as the id.',
    );
  const { archived } = params;
  const [key] = (await requireSessionKeys(tx, actor, [params.id])) as [SessionKey];
  const changed = await tx
    .insertInto('session_marks')
    .values({ ...key, archived })
    .onConflict((conflict) =>
      conflict
        .columns(['host', 'id'])
        .doUpdateSet({ archived, touched_at: NOW })
        .where('session_marks.archived', 'is distinct from', archived),
    )
    .returning('id')
    .executeTakeFirst();
  if (archived) await dismissItems(tx, key);
  if (changed)
    await recordEvent(tx, actor, {
      type: 'mark.archived',
      host: key.host,
      data: { ref: refOf(key), archived },
    });
  return { result: {}, sessions: [key] };
}

export async function setSeen(
  tx: Tx,
  actor: Actor,
  { sessions: marks }: Static<typeof SeenParams>,
): Promise<Marked<{ changed: boolean }>> {
  const latest = (await currentTime(tx)).getTime() + DAY_MS;
  for (const { seenThrough = 0, unread = false } of marks) {
    if (seenThrough > 0 === unread)
      throw invalidRequest('Each mark needs either seenThrough or unread, and not both.');
    if (seenThrough > latest)
      throw invalidRequest('seenThrough is over 24 hours ahead.', 'Give Unix milliseconds.');
  }
  const sessions = await requireSessionKeys(
    tx,
    actor,
    marks.map(({ ref }) => ref),
  );
  const merged = new Map<string, SessionKey & { seen_through_ms?: number; unread: boolean }>();
  for (const [index, { seenThrough = 0, unread = false }] of marks.entries()) {
    const key = sessions[index]!;
    const furthest = Math.max(seenThrough, merged.get(refOf(key))?.seen_through_ms ?? 0);
    merged.set(refOf(key), { ...key, seen_through_ms: furthest || undefined, unread });
  }
  const { rows } = await sql`insert into session_marks as mark (host, id, seen_through_ms, unread)
    select host, id, seen_through_ms, unread
    from jsonb_populate_recordset(null::session_marks, ${json([...merged.values()])})
    on conflict (host, id) do update set unread = excluded.unread, touched_at = ${NOW},
      seen_through_ms = greatest(mark.seen_through_ms, excluded.seen_through_ms)
    where mark.unread <> excluded.unread or excluded.seen_through_ms > coalesce(mark.seen_through_ms, 0)
    returning id`.execute(tx);
  return { result: { changed: rows.length > 0 }, sessions };
}
