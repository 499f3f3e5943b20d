import { once } from 'node:events';
import { request } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { newPage } from '#test/support/browser';
import { useFleet } from '#test/support/fleet';
import { ScriptedHub } from '#test/support/scripted-hub';
import { PNG, startWebReplica } from './web-build.ts';

const fleet = useFleet({ release: null });

test('a web build signs in, dials its own origin, shows an image and hears of a shutdown', async () => {
  const alpha = await ScriptedHub.attach(fleet, 'alpha');
  alpha.on('evener/session/image', () => ({ data: PNG.toString('base64') }));
  const replica = await startWebReplica(fleet);
  const page = await newPage(fleet.dir);
  expect((await page.goto(`${replica.webUrl}/s/alpha:s1`))?.status()).toBe(401);

  await page.goto(`${replica.webUrl}/auth/${fleet.token}?next=/s/alpha:s1`);
  const shown = () => page.locator('output').textContent();
  await expect.poll(shown).toBe('drover tools 1');
  expect(page.url()).toBe(`${replica.webUrl}/s/alpha:s1`);
  expect(await replica.stop()).toBe(0);
  await expect.poll(shown).toBe('closed 1012');
});

test("a device's claim that never finishes arriving gets 408", async () => {
  const headers = { 'content-type': 'application/json', 'content-length': 100 };
  const stalled = request(`${fleet.api.url}/api/device-pairing`, { method: 'POST', headers });
  onTestFinished(() => void stalled.destroy());
  stalled.write('{');
  const [response] = await once(stalled, 'response');
  expect([response.statusCode, response.headers['cache-control']]).toEqual([408, 'no-store']);
  await once(response.resume().socket, 'close');
});
