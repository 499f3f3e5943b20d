import { rename } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { dialAppWire } from '#appwire/dial';
import { readSettings } from '#controller/settings';
import { useFleet } from '#test/support/fleet';
import type { Replica } from '#test/support/replica';
import { Device } from './device.ts';
import { BUNDLE, SHELL, startWebReplica } from './web-build.ts';

const fleet = useFleet({ replicas: 0, release: null });
let replica: Replica;
let cookie: string;

const get = (path: string, headers: Record<string, string> = { cookie }) =>
  fetch(replica.webUrl + path, { headers, redirect: 'manual' });

beforeAll(async () => {
  replica = await startWebReplica(fleet);
  cookie = (await get(`/auth/${fleet.token}`, {})).headers.getSetCookie()[0]!.split(';')[0]!;
});

test('every page is the app shell, for a browser that has signed in', async () => {
  for (const path of ['/', '/new', '/s/alpha:s1', '/settings/hosts?host=alpha', '/hosts']) {
    const page = await get(path);
    expect([path, await page.text()]).toEqual([path, SHELL]);
    expect(page.headers.get('cache-control')).toBe('no-store');
    const refused = await get(path, { accept: 'text/html' });
    expect([path, refused.status]).toEqual([path, 401]);
    expect(await refused.text()).toContain('Open /auth/TOKEN');
  }
  const byQuery = await get(`/new?token=${fleet.token}&cwd=x`, {});
  expect([byQuery.status, byQuery.headers.get('location')]).toEqual([302, '/new?cwd=x']);
  expect(await (await get('/popout.html')).text()).not.toContain('script');
  expect(await (await fetch(replica.url, { headers: { cookie } })).text()).not.toContain(
    'Stand-in',
  );
});

test('bundles are cached for good and carry no cookie, and icons need no token', async () => {
  const bundle = await get('/webassets/app-1a2b.js');
  expect(await bundle.text()).toBe(BUNDLE);
  expect(bundle.headers.get('content-type')).toContain('javascript');
  expect(bundle.headers.get('cache-control')).toBe('public, max-age=31536000, immutable');
  expect(bundle.headers.getSetCookie()).toEqual([]);
  expect((await get('/webassets/app-1a2b.js', {})).status).toBe(401);
  expect((await get('/assets/icon-192.png', {})).status).toBe(200);
  expect(await (await get('/manifest.webmanifest')).json()).toEqual({ name: 'Stand-in' });
});

test("neither Drover's API nor any other file is there", async () => {
  const files = ['old.js', '', '.env', '..%2findex.html', '%00'].map((it) => `/webassets/${it}`);
  const others = ['/assets/notes.txt', '/v1/hosts', '/metrics', '/openapi.json', '/api/other'];
  for (const path of [...files, ...others]) {
    const { status, headers } = await get(path);
    expect([400, 404], path).toContain(status);
    expect(headers.get('cache-control') ?? '', path).not.toContain('immutable');
  }
});

test('it has /rpc for its own origin, health, the file routes and pairing', async () => {
  const dial = (origin: string) => dialAppWire(`${replica.webUrl}/rpc`, { cookie, origin });
  await expect(dial(replica.url)).rejects.toThrow('403');
  const client = await dial(replica.webUrl);
  onTestFinished(() => client.close());
  await client.initialize({ name: 'test', version: '0' });
  const origin = 'http://box.example:9290';
  const { invitation } = await client.request<any>('evener/devicePairing/create', { origin });
  expect((await new Device(invitation).poll(replica.webUrl)).body.state).toBe('pending');
  const health = await (await get('/api/health', {})).json();
  expect(health).toMatchObject({ hub_addr: new URL(replica.webUrl).host });
  const file = await get('/doc/file?session=alpha:s1&path=a&format=raw');
  expect(await file.json()).toMatchObject({ code: 'host_not_found' });
});

test('without a build the shell answers 503, until there is one', async () => {
  const [served, aside] = [join(fleet.dir, 'web'), join(fleet.dir, 'aside')];
  await rename(served, aside);
  const unbuilt = await get('/');
  await rename(aside, served);
  expect(unbuilt.status).toBe(503);
  expect(await unbuilt.text()).toContain('DROVER_WEB_DIR has no readable index.html');
  expect((await get('/')).status).toBe(200);
});

test('a wrong setting is named', async () => {
  expect(readSettings({}).web).toBeUndefined();
  expect(() => readSettings({ DROVER_WEB_LISTEN: ':9290' })).toThrow('has nothing to serve');
  const listening = (at: string) => ({ DROVER_WEB_DIR: fleet.dir, DROVER_WEB_LISTEN: at });
  expect(() => readSettings(listening('9290'))).toThrow('DROVER_WEB_LISTEN is not host:port');
  const taken = listening(new URL(replica.webUrl).host);
  await expect(fleet.startReplica(taken)).rejects.toThrow('DROVER_WEB_LISTEN cannot be used');
  fleet.replicas.pop();
});
