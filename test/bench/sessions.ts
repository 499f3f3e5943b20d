// How reading and changing sessions grows with their number.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { ensurePrograms } from '#embedded/programs';
import { checkResponse } from '#test/support/navigation-rules';
import { describeMachine, formatNumber, median, table } from './report.ts';
import { COMMON_WORD, RARE_WORD } from './search-seed.ts';
import { CHANGING_REF, SessionFleet, SESSIONS_PER_HOST, SHARED_PROJECT } from './session-fleet.ts';

const SIZES = [10_000, 100_000, 1_000_000];
const WARM_UP = 10;
const ROUNDS = 40;
/** Longer than the time for which a replica gathers a burst of changes. */
const QUIET_MS = 150;
const DEADLINE_MS = 30_000;

/** Does the work, and returns a check of its result, which is not timed. */
type Work = (stage: SessionFleet) => Promise<() => void>;

const read =
  (selectors: object, check: (slots: any, metadata: any, stage: SessionFleet) => void): Work =>
  async (stage) => {
    const request = { representationVersion: 3, ...selectors };
    const response = await stage.client.call('evener/navigation/read', request);
    return () => check(checkResponse(request, response), response.data.metadata, stage);
  };
const isFull = (slots: any) => assert.equal(slots.sessions.length, 50);

const search =
  (query: string): Work =>
  async ({ client }) => {
    const { inSessions } = await client.call('evener/search', { query });
    return () => assert(inSessions.length === 20 && JSON.stringify(inSessions[0]).includes(query));
  };

const WORK: Record<string, Work> = {
  'A list page of 100': async ({ client }) => {
    const { data } = await client.call('thread/list', { limit: 100 });
    return () => assert.equal(data.length, 100);
  },
  'The manifest': read({ resource: 'manifest' }, (_slots, { sections }, { size }) =>
    assert(sections.live.count >= size / 100),
  ),
  'A page of `live`': read({ resource: 'section', section: 'live' }, isFull),
  'A page of a project on every host': read(
    { resource: 'project_page', projectKey: SHARED_PROJECT, tier: 'recent' },
    isFull,
  ),
  'Search, a rare word': search(RARE_WORD),
  'Search, a common word': search(COMMON_WORD),
  'One status change': async (stage) => {
    const told = Promise.race([
      stage.nextAttention(),
      sleep(DEADLINE_MS, undefined, { ref: false }),
    ]);
    const level = stage.changeStatus();
    const changed = (await told)?.changed;
    return () =>
      assert.deepEqual(
        changed?.map((each: any) => [each.threadId, each.level]),
        [[CHANGING_REF, level]],
      );
  },
};

async function measure(stages: SessionFleet[]): Promise<string> {
  const machine = describeMachine();
  await ensurePrograms(['postgres', 'redis', 'sshd'], (line) => console.error(line));
  for (const stage of stages) {
    console.error(`Making ${formatNumber(stage.size)} sessions`);
    await stage.start();
  }
  const rows = [];
  for (const [name, work] of Object.entries(WORK)) {
    console.error(name);
    const times = stages.map((): number[] => []);
    for (let round = -WARM_UP; round < ROUNDS; round++) {
      if (name === 'One status change') await sleep(QUIET_MS);
      for (const turn of stages.keys()) {
        const index = (turn + round + WARM_UP) % stages.length;
        const start = performance.now();
        const check = await work(stages[index]!);
        if (round >= 0) times[index]!.push(performance.now() - start);
        check();
      }
    }
    const cells = times.map(
      (each) => `${formatNumber(median(each))} (${formatNumber(Math.max(...each))})`,
    );
    const growth = median(times.at(-1)!) / median(times.at(-2)!);
    rows.push([
      name,
      ...cells,
      formatNumber(growth),
      growth <= 2 && median(times.at(-1)!) < 50 ? 'yes' : 'no',
    ]);
  }
  const errors = stages.flatMap(({ fleet }) => fleet.replicas.flatMap((replica) => replica.errors));
  assert.deepEqual(errors, [], 'a replica logged errors');
  const sizes = stages.map(({ size }) => formatNumber(size));
  return [
    `${machine} In ms: the median (worst) of ${ROUNDS}.`,
    table(['Sessions', ...sizes, 'Last step', 'Met'], rows),
    `Navigation took ${formatNumber(stages.at(-1)!.backlogSeconds)} s to take in ${sizes.at(-1)} sessions at once.`,
  ].join('\n\n');
}

const sizes = process.argv.length > 3 ? process.argv.slice(3).map(Number) : SIZES;
if (
  sizes.length < 2 ||
  sizes.some((size) => !(size > 0 && size <= 1e7 && size % SESSIONS_PER_HOST === 0))
) {
  console.error(
    `Give two sizes or more, each a multiple of ${SESSIONS_PER_HOST} up to 10000000, or none.`,
  );
  process.exit(2);
}
const stages = sizes.map((size) => new SessionFleet(size));
const interrupted = Promise.race(['SIGINT', 'SIGTERM'].map((signal) => once(process, signal)));
try {
  console.log(await Promise.race([measure(stages), interrupted]));
} finally {
  for (const { fleet } of stages) if (fleet.dir) await fleet.stop();
}
process.stdout.write('', () => process.exit());
