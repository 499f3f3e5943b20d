// Nothing here opens a socket or asks a name server.
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { addressRule } from './addresses.ts';
import { Resolver } from './resolver.ts';
import { retryWaitMs } from './sender.ts';
import { TargetGuard } from './target.ts';

describe('the address rule', () => {
  test.each([
    ['127.0.0.1', 'loopback'],
    ['127.255.0.9', 'loopback'],
    ['::1', 'loopback'],
    ['::ffff:127.0.0.1', 'loopback'],
    ['10.1.2.3', 'private'],
    ['172.16.0.1', 'private'],
    ['172.31.255.255', 'private'],
    ['192.168.1.1', 'private'],
    ['fd12::1', 'private'],
    ['64:ff9b::a01:203', 'private'],
    ['100.64.0.1', 'shared (carrier-grade NAT)'],
    ['169.254.1.1', 'link-local'],
    ['::ffff:a9fe:101', 'link-local'],
    ['fe80::1', 'link-local'],
    ['0.0.0.0', 'reserved'],
    ['::', 'reserved'],
    ['224.0.0.1', 'reserved'],
    ['255.255.255.255', 'reserved'],
    ['198.18.0.1', 'reserved'],
    ['2002:7f00:1::', 'reserved'],
    ['fec0::1', 'reserved'],
    ['::7f00:1', 'reserved'],
    ['', 'malformed'],
  ])('refuses %s as %s', (address, kind) => {
    expect(addressRule([])(address)).toBe(kind);
  });

  test.each(['11.0.0.1', '172.32.0.1', '2a00::1', '::ffff:11.0.0.1', '64:ff9b::b00:1'])(
    'passes %s',
    (address) => expect(addressRule([])(address)).toBeUndefined(),
  );

  test('an allowance opens what it names and no more', () => {
    const addresses = ['10.1.0.1', '10.2.0.1', 'fd12::1', '127.0.0.1', '::1', '169.254.1.1'];
    const passed = (...allowed: string[]) => addresses.filter((it) => !addressRule(allowed)(it));
    expect(passed('10.1.0.0/16', '::1')).toEqual(['10.1.0.1', '::1']);
    expect(passed('private')).toEqual(['10.1.0.1', '10.2.0.1', 'fd12::1']);
    expect(passed('loopback')).toEqual(['127.0.0.1', '::1']);
    expect(() => addressRule(['true'])).toThrow(/invalid/);
  });
});

describe('a URL', () => {
  const resolving = (answer: () => string[]) =>
    new TargetGuard(
      [],
      new Resolver(async () => answer().map((address) => ({ address, family: 4 }))),
    );
  const dialled = async (guard: TargetGuard) =>
    (await guard.addressesOf(new URL('https://hooks.test/'), new AbortController().signal)).map(
      ({ address }) => address,
    );

  test.each([
    ['http://2130706433/', /127\.0\.0\.1 is a loopback/],
    ['http://0x7f.1/', /loopback/],
    ['http://[::ffff:10.0.0.1]/', /private/],
    ['https://hooks.test/', /resolves to a private/],
    ['ftp://hooks.test/', /not an http or https URL/],
    ['hooks.test', /not an http or https URL/],
    ['https://me:secret@hooks.test/', /user name or a password/],
    [`https://hooks.test/${'é'.repeat(400)}`, /over 2048 characters/],
  ])('is refused: %#', async (url, words) => {
    await expect(resolving(() => ['10.0.0.1']).check(url)).rejects.toThrow(words);
  });

  test('is judged by what its name resolves to at each attempt', async () => {
    let answer = ['10.0.0.1', '11.0.0.1'];
    const guard = resolving(() => answer);
    expect(await dialled(guard)).toEqual(['11.0.0.1']);
    answer = ['127.0.0.1'];
    await expect(dialled(guard)).rejects.toThrow(/loopback/);
  });

  test('may have a name that does not resolve yet', async () => {
    const guard = new TargetGuard([], new Resolver(() => Promise.reject(new Error('ENOTFOUND'))));
    expect(await guard.check('HTTPS://Hooks.test/a b')).toBe('https://hooks.test/a%20b');
  });
});

test('names that timed out are looked up one at a time, and hold up no other', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const asked: string[] = [];
  const resolver = new Resolver(async (name) => {
    asked.push(name);
    if (name === 'live') return [];
    await new Promise((resolve) => setTimeout(resolve, 5000));
    throw new Error('EAI_AGAIN');
  });
  const resolveAll = (...names: string[]) =>
    Promise.allSettled(names.map((name) => resolver.resolve(name)));
  await Promise.all([resolveAll('dead-1', 'dead-2', 'dead-1'), vi.runAllTimersAsync()]);
  expect(asked.splice(0)).toEqual(['dead-1', 'dead-2']);

  const again = resolveAll('dead-1', 'dead-2', 'live');
  await vi.advanceTimersByTimeAsync(1);
  expect(asked).toEqual(['live', 'dead-1']);
  await Promise.all([again, vi.runAllTimersAsync()]);
  expect(asked.at(-1)).toBe('dead-2');
});

test('the wait between attempts doubles, heeds Retry-After and stops at an hour', () => {
  for (const failures of [0, 1, 5, 11]) {
    expect(retryWaitMs(failures) / 2 ** failures).toSatisfy((ms) => ms >= 1000 && ms <= 1250);
  }
  expect(retryWaitMs(0, 90_000)).toBe(90_000);
  expect([retryWaitMs(12), retryWaitMs(5000), retryWaitMs(0, 1e12)]).toEqual(
    Array(3).fill(3_600_000),
  );
});
