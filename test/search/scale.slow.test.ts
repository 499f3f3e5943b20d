// What a search reads as the fleet grows. It counts Postgres's buffers, so load cannot change the result.
import { rm } from 'node:fs/promises';
import { CompiledQuery, type KyselyPlugin, sql } from 'kysely';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { type Labels, SYSTEM } from '#api/actor';
import type { SearchQuery } from '#api/search';
import { searchSessions } from '#directory/search';
import { type PrivatePostgres, startPostgres } from '#embedded/postgres';
import { makeScratchDir } from '#embedded/scratch';
import { factsOf } from '#navigation/thread-facts';
import { type Db, openDatabase } from '#store/database';
import { migrate } from '#store/migrate';
import { COMMON_WORD, RARE_WORD, seedSearch } from '#test/bench/search-seed';

const PER_HOST = 1000;
const DAY_SEC = 86_400;
const TIMEOUT_MS = 20 * 60_000;

type Search = SearchQuery & { selector?: Labels };

const MEASURED: Record<string, Search> = {
  'a rare word': { q: RARE_WORD },
  'a common word': { q: COMMON_WORD },
  'both words': { q: `${COMMON_WORD} ${RARE_WORD}` },
  'a word that is nowhere': { q: 'unicorn' },
  'no word': { q: '' },
  'a common word, one host': { q: COMMON_WORD, host: 'h7' },
  'a common word, a token for 4 hosts': { q: COMMON_WORD, selector: { rack: 'first' } },
  'a common word, a token for half': { q: COMMON_WORD, selector: { side: '1' } },
};

let dir: string;
let postgres: PrivatePostgres;
let db: Db;

beforeAll(async () => {
  dir = await makeScratchDir('drover-test');
  postgres = await startPostgres(dir, { durable: false });
  db = openDatabase(postgres.url, { queryTimeoutMs: TIMEOUT_MS });
  await migrate(postgres.url);
  await growTo(100_000);
}, TIMEOUT_MS);

afterAll(async () => {
  await db.destroy();
  await postgres.stop();
  await rm(dir, { recursive: true, force: true });
});

/** Each host has five live sessions, and ended ones from the last 100 days. */
async function growTo(sessions: number) {
  const nowSec = Math.floor(Date.now() / 1000);
  await db.transaction().execute(async (tx) => {
    // Navigation's trigger has no part in this.
    await sql`set local session_replication_role = replica`.execute(tx);
    await sql`with added as (
        insert into hosts (name, entry, generation, first_generation, incarnation_id, presence_epoch, labels)
        select 'h' || n, '{}', 1, 1, gen_random_uuid(), 1,
          jsonb_build_object('side', (n % 2)::text, 'rack', case when n <= 4 then 'first' else 'other' end)
        from generate_series(1, ${sessions / PER_HOST}::int) n on conflict do nothing
        returning name, incarnation_id)
      insert into sessions (host, id, incarnation_id, thread, status, live, subagent, created_sec,
        updated_sec, title, search, seen_at)
      select name, id, incarnation_id, json_build_object('updatedAt', at, 'status', json_build_object('type', status)),
        lower(status), n <= 5, false, at, at, id, id, now()
      from added, generate_series(1, ${PER_HOST}::int) n, lateral (select name || 's' || n as id,
        case when n <= 5 then 'idle' else 'notLoaded' end as status,
        ${nowSec}::int - n * 8640 + abs(hashtext(name || n)) % 4000 - 5000 as at) made`.execute(tx);
    await sql`insert into session_marks (host, id, archived)
      select host, id, live or updated_sec > ${nowSec - 14 * DAY_SEC} from sessions
      where hashtext(id) % 100 = 0 on conflict do nothing`.execute(tx);
  });
  await seedSearch(db);
  await sql`vacuum analyze hosts, sessions, session_marks`.execute(db);
}

function search({ selector = {}, ...query }: Search, through = db) {
  const options = { indexesMessages: true, describe: factsOf };
  return searchSessions(through, { ...SYSTEM, selector }, query, options);
}

/** The sum, over every query of one search, of the pages that EXPLAIN says it touched. */
async function buffersOf(wanted: Search) {
  const queries: CompiledQuery[] = [];
  const recorder: KyselyPlugin = {
    transformQuery({ node, queryId }) {
      queries.push(db.getExecutor().compileQuery(node, queryId));
      return node;
    },
    transformResult: async ({ result }) => result,
  };
  await search(wanted, db.withPlugin(recorder));
  let buffers = 0;
  for (const query of queries) {
    const text = `explain (analyze, buffers, format json) ${query.sql}`;
    const { rows } = await db.executeQuery<any>(CompiledQuery.raw(text, [...query.parameters]));
    const [{ Plan: plan }] = rows[0]['QUERY PLAN'];
    buffers += plan['Shared Hit Blocks'] + plan['Shared Read Blocks'];
  }
  return buffers;
}

async function measureAll() {
  const buffers: Record<string, number> = {};
  for (const [name, wanted] of Object.entries(MEASURED)) buffers[name] = await buffersOf(wanted);
  return buffers;
}

/** Every match, by a plain reading of the text. */
async function scan({ q = '', scope = 'all', host, selector = {} }: Search) {
  const patterns = q.split(' ').map((word) => `% ${word}%`);
  const { rows } = await sql<{ ref: string; live: boolean; archived: boolean }>`
    select host || ':' || id as ref, live, coalesce(archived,
      not live and updated_sec <= extract(epoch from now()) - ${14 * DAY_SEC}::int) as archived
    from search_messages join sessions using (host, id) join hosts on name = host
    left join session_marks using (host, id)
    where ' ' || text like all (${patterns}) and labels @> ${JSON.stringify(selector)}::jsonb
      and host = coalesce(${host ?? null}, host)
    order by live desc, updated_sec desc, host desc, id desc`.execute(db);
  return rows.filter(
    ({ live, archived }) => ({ all: true, live: live && !archived, archived })[scope],
  );
}

test(
  'however common a word is, a search gives the newest matches that a scan would',
  async () => {
    const refs = (found: { ref: string }[] = []) => found.map(({ ref }) => ref);
    const reaches: Search[] = [
      {},
      { scope: 'live' },
      { scope: 'archived' },
      { host: 'h7' },
      { selector: { rack: 'first' } },
      { selector: { side: '1' }, scope: 'archived' },
    ];
    for (const q of [RARE_WORD, 'module996', 'service88', 'refac', 'review module12']) {
      for (const reach of reaches) {
        const wanted = { q, ...reach };
        const [found, all] = [await search(wanted), await scan(wanted)];
        expect(
          [found.live, found.past, found.inSessions].map(refs),
          JSON.stringify(wanted),
        ).toEqual([
          refs(all.filter(({ live }) => live).slice(0, 100)),
          refs(all.filter(({ live }) => !live).slice(0, 20)),
          refs(all.slice(0, 20)),
        ]);
      }
    }
    expect(await scan({ q: RARE_WORD })).toHaveLength(50);
  },
  TIMEOUT_MS,
);

test(
  'ten times the sessions are less than twice the reading',
  async () => {
    const small = await measureAll();
    await growTo(1_000_000);
    const large = await measureAll();
    const names = Object.keys(MEASURED);
    console.log(names.map((name) => `${name}: ${small[name]}, then ${large[name]}`).join('\n'));
    for (const name of names) expect.soft(large[name], name).toBeLessThan(2 * small[name]!);
  },
  TIMEOUT_MS,
);
