import { cp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { run } from '#embedded/run';
import { makeScratchDir } from '#embedded/scratch';
import { entriesOf } from '#embedded/search-path';
import { composeConfig } from '#test/docker/project';
import { REPOSITORY } from '#test/support/checkout';
import { condaPrograms } from '#test/support/conda';
import { debianProgram } from '#test/support/debian';

const TIMEOUT_MS = 600_000;
let dir = '';

// A copy, so that a developer's own .env plays no part.
beforeAll(async () => {
  dir = await makeScratchDir('drover-compose');
  for (const path of ['docker-compose.yml', 'deploy']) {
    await cp(join(REPOSITORY, path), join(dir, path), { recursive: true });
  }
  await condaPrograms('docker-compose');
}, TIMEOUT_MS);
afterAll(() => rm(dir, { recursive: true, force: true }));

async function published(env: NodeJS.ProcessEnv) {
  const { services } = await composeConfig(dir, env, ['demo']);
  return Object.entries<any>(services).flatMap(([name, { ports = [] }]) =>
    ports.map((port: any) => `${name} ${port.host_ip ?? '*'}:${port.published}/${port.protocol}`),
  );
}

test('only the proxy is published, and only on loopback until there is a domain', async () => {
  expect(await published({})).toEqual(['proxy 127.0.0.1:9280/tcp']);
  expect(await published({ DROVER_DOMAIN: '' })).toEqual(['proxy 127.0.0.1:9280/tcp']);
  expect(await published({ DROVER_DOMAIN: 'drover.example.com', DROVER_PORT: '8000' })).toEqual([
    'proxy 127.0.0.1:8000/tcp',
    'proxy *:80/tcp',
    'proxy *:443/tcp',
    'proxy *:443/udp',
  ]);
});

test('every lasting service has a health check and a restart policy', async () => {
  const { secrets, ...lasting } = (await composeConfig(dir, {}, ['demo'])).services;

  expect(secrets.restart).toBeUndefined();
  expect(Object.keys(lasting).sort().join(' ')).toBe('alpha beta drover postgres proxy redis');
  for (const service of Object.values(lasting)) {
    expect(service).toMatchObject({
      restart: 'unless-stopped',
      healthcheck: { test: expect.any(Array) },
    });
  }
  expect((await composeConfig(dir, {})).services).not.toHaveProperty('alpha');
});

test(
  'the workflow passes actionlint, and the scripts pass shellcheck',
  async () => {
    const bin = await condaPrograms('actionlint', 'shellcheck');
    const [actionlint, shellcheck] = [join(bin, 'actionlint'), join(bin, 'shellcheck')];
    const scripts = await Promise.all(
      ['deploy', 'test/docker'].map((folder) => entriesOf(join(REPOSITORY, folder), /\.sh$/)),
    );
    const workflow = join(REPOSITORY, '.github/workflows/ci.yml');

    expect(await run([actionlint, '-shellcheck', shellcheck, workflow])).toBe('');
    expect(await run([shellcheck, ...scripts.flat()])).toBe('');
  },
  TIMEOUT_MS,
);

test('systemd finds no fault in the unit', async () => {
  const analyze = await debianProgram('systemd-analyze', 'systemd');

  const report = await run([analyze, 'verify', join(dir, 'deploy/drover@.service')]);

  expect(report).not.toContain('drover@');
});
