import fc from 'fast-check';
import { expect, test } from 'vitest';
import { useFleet } from '#test/support/fleet';
import { Navigator } from '#test/support/navigator';
import { DAY_SEC, ListingHub, nowSec, sessionOf } from './listing-hub.ts';

const fleet = useFleet({ release: null });

const text = fc.oneof(
  fc.string({ unit: 'binary' }),
  fc.constantFrom('', ' ', '\0', 'a\ud800', '\udc00', '\u2028\n', '<b>', 'null', '__proto__', '/'),
  fc
    .tuple(
      fc.constantFrom('x', 'é', '😀', '"', 'İ'),
      fc.constantFrom(80, 81, 200, 201, 256, 257, 513, 1100),
    )
    .map(([unit, length]) => unit.repeat(length)),
);
const number = fc.oneof(
  fc.nat(9),
  fc.constantFrom(-1, 0.5, 2 ** 31, 253_402_300_800, 2 ** 53 - 1, 2 ** 53, 1e300),
);
/** Mostly of the right type. */
const loosely = (right: fc.Arbitrary<unknown>) =>
  fc.oneof({ weight: 6, arbitrary: right }, fc.jsonValue({ maxDepth: 1 }), fc.constant(undefined));
const record = (fields: Record<string, fc.Arbitrary<unknown>>) =>
  fc.record(
    Object.fromEntries(Object.entries(fields).map(([name, each]) => [name, loosely(each)])),
  );
const few = (item: fc.Arbitrary<unknown>) => fc.array(loosely(item), { maxLength: 7 });

const evener = record({
  kind: fc.constantFrom('session', 'session', 'subagent'),
  parentRef: fc.constantFrom('local:s0', 'local:s1', 'local:missing', 'other:s0'),
  askPending: fc.boolean(),
  lastMessage: text,
  lastTurnEndedAt: number,
  turnCount: number,
  pendingQuestion: record({ question: text, options: few(text), count: number }),
  pendingEscalations: few(record({ escalationId: text, tool: text, command: text })),
  failure: record({ title: text, cause: record({ kind: text, provider: text, status: number }) }),
  tasks: record({
    total: number,
    done: number,
    cancelled: number,
    current: record({ id: number, description: text }),
  }),
  subagents: record({ running: number, failed: number, done: number }),
});
const thread = record({
  status: fc.constantFrom('active', 'awaiting', 'idle', 'systemError', 'warning', 'closed', 'new'),
  name: text,
  preview: text,
  projectId: fc.oneof(fc.constantFrom('app', 'no-project'), text),
  projectPath: text,
  cwd: text,
  modelProvider: text,
  gitInfo: record({ branch: text }),
  updatedAt: fc.oneof(
    number,
    fc.nat(20 * DAY_SEC).map((age) => nowSec() - age),
  ),
});

test('whatever a host says of its sessions, every response passes and every session is listed', async () => {
  const host = await ListingHub.attach(fleet, 'alpha');
  const client = await Navigator.connect(fleet.live[0]!.url, fleet.token);
  for (const seed of [1, 2]) {
    const generated = fc.sample(fc.tuple(thread, evener), { seed, numRuns: 150 });
    for (const [n, [fields, own]] of generated.entries())
      host.threads.set(`s${n}`, sessionOf(`s${n}`, { ...fields, evener: own }));
    await host.reattach();
    await expect.poll(async () => (await client.manifest()).sources[1].online).toBe(true);

    const { sessions } = await client.tree();
    const topLevel = [...host.threads.values()].filter((each) => each.evener.kind !== 'subagent');
    expect(new Set(sessions.map(({ session_id }: any) => session_id))).toEqual(
      new Set(topLevel.map(({ id }) => id)),
    );
    for (const id of host.threads.keys()) {
      // A subagent without a root has no place.
      const outcome = await client.read('location', { ref: `alpha:${id}` }).catch((error) => error);
      expect(outcome.status ?? outcome.data?.evenerErrorInfo ?? outcome).toMatch(
        /^(ok|actionUnavailable)$/,
      );
    }
    expect((await fleet.api.get('/v1/inbox')).items.length).toBeGreaterThan(20);
  }
});

test('a catalog of the longest projects is cut to what a client takes, and pages on', async () => {
  const host = await ListingHub.attach(fleet, 'beta');
  for (let n = 100; n < 200; n++) {
    const project = { projectId: `${n}${'k'.repeat(253)}`, projectPath: `/${'"'.repeat(4095)}` };
    host.threads.set(`s${n}`, sessionOf(`s${n}`, { ...project, threadSource: 'test' }));
  }
  await host.reattach();
  const client = await Navigator.connect(fleet.live[0]!.url, fleet.token);
  const catalog = { catalog: 'test_runs' };
  expect((await client.read('catalog', catalog)).metadata.remaining).toBeGreaterThan(0);
  expect(await client.rows('catalog', catalog)).toHaveLength(100);
});
