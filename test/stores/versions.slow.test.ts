import { readlink } from 'node:fs/promises';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { expect, onTestFinished, test, vi } from 'vitest';
import { run } from '#embedded/run';
import { condaPrograms } from '#test/support/conda';
import { TestFleet } from '#test/support/fleet';
import { expectTurnToSurviveDeploy } from '#test/support/turn-across-deploy';

/** docs/operate/self-hosting.md lists these. */
const VERSIONS = [
  { node: 20, postgres: 14, redis: 6 },
  { node: 26, postgres: 18, redis: 8 },
];

test.each(VERSIONS)(
  'the end-to-end test passes on Node $node, Postgres $postgres and Redis $redis',
  async ({ node, postgres, redis }) => {
    const bins = await Promise.all([
      condaPrograms(`nodejs=${node}`),
      condaPrograms(`postgresql=${postgres}`),
      condaPrograms(`redis-server=${redis}`),
    ]);
    const { execPath } = process;
    // Replicas and hubs are started with this process's Node.
    process.execPath = join(bins[0], 'node');
    vi.stubEnv('PATH', [...bins, process.env.PATH].join(':'));
    const fleet = new TestFleet({ replicas: 2 });
    onTestFinished(async () => {
      await fleet.stop();
      process.execPath = execPath;
      vi.unstubAllEnvs();
    });
    await fleet.start();

    await expectTurnToSurviveDeploy(fleet);

    const client = new Redis(fleet.redis.url);
    const info = await client.info('server').finally(() => client.disconnect());
    const running = await readlink(`/proc/${fleet.live[0]!.child.pid}/exe`);
    expect(await run([running, '--version'])).toMatch(new RegExp(`^v${node}\\.`));
    expect(parseInt((await fleet.sql('show server_version'))[0].server_version)).toBe(postgres);
    expect(info).toContain(`redis_version:${redis}.`);
    expect(fleet.replicas.flatMap((replica) => replica.errors)).toEqual([]);
  },
  600_000,
);
