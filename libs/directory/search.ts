import { type RawBuilder, sql } from 'kysely';
import { type Actor, requireScope } from '#api/actor';
import { invalidRequest } from '#api/error';
import type { SearchQuery, SearchResult, SearchResults, SearchScope } from '#api/search';
import { parseRef } from '#appwire/refs';
import { requireHost } from '#hosts/hosts';
import type { Db } from '#store/database';
import { currentTime, json } from '#store/values';
import { findSessions, type Found, type Reach, sampleWords } from './search-find.ts';
import { type Describe, readHits, readResults } from './search-results.ts';
import { wordsOf } from './words.ts';

const MAX_LIVE = 100;
const MAX_PAST = 20;
const MAX_IN_SESSIONS = 20;
const MAX_WORDS = 32;
const ARCHIVED_AFTER_SEC = 14 * 24 * 60 * 60;

export interface SearchOptions {
  indexesMessages: boolean;
  describe: Describe;
}

type Stretches = Record<'live' | 'past', RawBuilder<boolean>[]>;

function isMarked(archived: boolean): RawBuilder<boolean> {
  return sql`exists (select from session_marks marks where marks.host = sessions.host
    and marks.id = sessions.id and marks.archived = ${sql.lit(archived)})`;
}

/** Splits a scope into ranges of the newest-first order, so that each can be read from its start. */
function stretchesOf(scope: SearchScope, oldSec: number): Stretches {
  if (scope === 'all') return { live: [sql`live`], past: [sql`not live`] };
  if (scope === 'live') return { live: [sql`live and not ${isMarked(true)}`], past: [] };
  return {
    live: [sql`live and ${isMarked(true)}`],
    past: [
      sql`not live and updated_sec > ${oldSec} and ${isMarked(true)}`,
      sql`not live and updated_sec <= ${oldSec} and not ${isMarked(false)}`,
    ],
  };
}

async function reachOf(db: Db, actor: Actor, host: string | undefined): Promise<Reach> {
  const { selector } = actor;
  if (host) return { selector, hosts: [(await requireHost(db, actor, host)).name] };
  if (Object.keys(selector).length === 0) return { selector };
  const hosts = await db
    .selectFrom('hosts')
    .select('name')
    .where('removed_at', 'is', null)
    .where(sql<boolean>`labels @> ${json(selector)}::jsonb`)
    .execute();
  return { selector, hosts: hosts.map(({ name }) => name) };
}

/** A pasted `HOST:ID` searches for that id on that host, because host names are not indexed as words. */
async function asRef(db: Db, text: string, reach: Reach): Promise<[string, Reach]> {
  const ref = parseRef(text);
  if (!ref || reach.hosts?.includes(ref.source) === false) return [text, reach];
  const host = await db.selectFrom('hosts').select('name').where('name', '=', ref.source).execute();
  return host.length > 0 ? [ref.id, { ...reach, hosts: [ref.source] }] : [text, reach];
}

/** Reads Postgres and asks no host, so it finds an offline host's sessions too. */
export async function searchSessions(
  db: Db,
  actor: Actor,
  { q = '', scope = 'all', host }: SearchQuery,
  { indexesMessages, describe }: SearchOptions,
): Promise<SearchResults> {
  requireScope(actor, 'read');
  const text = q.trim();
  const words = wordsOf(text);
  if (words.length > MAX_WORDS) {
    throw invalidRequest(`The query has over ${MAX_WORDS} different words.`, 'Use fewer.');
  }
  const reach = await reachOf(db, actor, host);
  const nowSec = Math.floor((await currentTime(db)).getTime() / 1000);
  const oldSec = nowSec - ARCHIVED_AFTER_SEC;
  const { live, past } = stretchesOf(scope, oldSec);

  const byTitle = async (): Promise<[Found[], Found[]]> => {
    const [titleText, titleReach] = await asRef(db, text, reach);
    const titleWords = wordsOf(titleText);
    if (titleWords.length === 0 && text !== '') return [[], []];
    const wanted = await sampleWords(db, 'search_sessions', titleWords);
    return [
      await findSessions(db, wanted, titleReach, live, MAX_LIVE),
      await findSessions(db, wanted, titleReach, past, MAX_PAST),
    ];
  };
  const byMessage = async (): Promise<Found[]> => {
    if (!indexesMessages || words.length === 0) return [];
    const wanted = await sampleWords(db, 'search_messages', words);
    return findSessions(db, wanted, reach, [...live, ...past], MAX_IN_SESSIONS);
  };
  const [[running, ended], mentioning] = await Promise.all([byTitle(), byMessage()]);
  const [resultOf, hitsOf] = await Promise.all([
    readResults(db, [...running, ...ended, ...mentioning], { describe, nowSec, oldSec }),
    readHits(db, mentioning, words),
  ]);

  // A session may have gone between two of these queries.
  const shown = (found: Found[]): SearchResult[] => found.flatMap((each) => resultOf(each) ?? []);
  const inSessions = mentioning.flatMap((each) => {
    const [result, hits] = [resultOf(each), hitsOf(each)];
    return result && hits ? [{ ...result, ...hits }] : [];
  });
  return {
    live: shown(running),
    past: shown(ended),
    inSessions: indexesMessages ? inSessions : undefined,
    scope,
  };
}
