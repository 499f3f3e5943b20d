import { expect, test } from 'vitest';
import { Receiver } from '#test/support/receiver';
import { post } from './post.ts';
import { Resolver } from './resolver.ts';
import { TargetGuard } from './target.ts';

test('the address that is dialled is the one that was checked, and no body is waited for', async () => {
  const receiver = await Receiver.start((response) => void response.writeHead(200).write('more'));
  let lookups = 0;
  const resolver = new Resolver(async () => {
    lookups += 1;
    return [{ address: '127.0.0.1', family: 4 }];
  });
  const url = receiver.url.replace('127.0.0.1', 'hooks.test');
  const send = (allowed: string[]) =>
    post(
      {
        guard: new TargetGuard(allowed, resolver),
        policy: { allowed, timeoutMs: 60_000, retryHours: 0, logDays: 1 },
      },
      { id: 'one', url, body: '{}', secrets: ['whsec_c2VjcmV0'], now: new Date() },
      new AbortController().signal,
    );

  expect((await send([])).error).toContain('hooks.test resolves to a loopback address');
  expect(receiver.connections).toBe(0);
  expect(await send(['loopback'])).toMatchObject({ status: 200, error: undefined });
  expect(receiver.received[0]?.headers.host).toBe(new URL(url).host);
  expect(lookups).toBe(2);
});
