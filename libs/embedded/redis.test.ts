import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { expect, onTestFinished, test } from 'vitest';
import { type RedisOptions, startRedis } from './redis.ts';
import { makeScratchDir } from './scratch.ts';

async function scratch() {
  const dir = await makeScratchDir('drover-redis');
  onTestFinished(() => rm(dir, { recursive: true, force: true }));
  return dir;
}

async function start(dir: string, options?: RedisOptions) {
  const server = await startRedis(dir, options);
  onTestFinished(server.stop);
  return server;
}

function connect(url: string) {
  const client = new Redis(url, { retryStrategy: () => null }).on('error', () => {});
  onTestFinished(() => client.disconnect());
  return client;
}

test.each([
  ['a socket', 'redis', false],
  ['a socket in a long directory', 'long name '.repeat(15), false],
  ['TCP', 'redis', true],
])('on %s, it restarts empty at the same URL', async (_, name, tcp) => {
  const dir = join(await scratch(), name);
  const first = await start(dir, { tcp });
  await connect(first.url).set('key', 'value');
  await first.stop();

  const second = await start(dir, { tcp });
  const client = connect(second.url);

  expect(second.url).toBe(first.url);
  expect(await client.get('key')).toBeNull();
  expect(await client.info('memory')).toContain('maxmemory_policy:noeviction');
});

test('on TCP it demands its password', async () => {
  const { url } = await start(await scratch(), { tcp: true });
  const anonymous = connect(`redis://${new URL(url).host}`);

  const refusal = await new Promise((resolve) => anonymous.once('error', resolve));

  expect(String(refusal)).toContain('NOAUTH');
});
