import { readFile } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { freePort } from '#embedded/ports';
import { useFleet } from '#test/support/fleet';
import { fetchMetrics, METRICS_TOKEN, scrape } from '#test/support/metrics';
import { addTestRelease, DIES_AT_START } from '#test/support/releases';

const fleet = useFleet({ ownPostgres: true, env: { DROVER_METRICS_TOKEN: METRICS_TOKEN } });
const shows = (samples: Record<string, number>, replica = fleet.live[0]!) =>
  expect.poll(() => scrape(replica)).toMatchObject(samples);
const ownSeries = (samples: object) =>
  Object.keys(samples).filter((key) => key.startsWith('drover_'));

test("/metrics takes the scraper's token, or one that reads the whole fleet", async () => {
  const { api } = fleet;
  const tokens = [
    METRICS_TOKEN,
    (await api.withToken(['read'])).token,
    '',
    `${METRICS_TOKEN}x`,
    (await api.withToken(['sessions:write'])).token,
    (await api.withToken(['read'], { selector: { env: 'dev' } })).token,
  ];
  const answers = await Promise.all(tokens.map((token) => fetchMetrics(api, token)));
  expect(answers.map(({ status }) => status)).toEqual([200, 200, 401, 401, 403, 403]);
  expect(answers[0]!.headers.get('content-type')).toMatch(/^text\/plain.*version=0\.0\.4/);

  const asScraper = { authorization: `Bearer ${METRICS_TOKEN}` };
  expect((await api.send('GET', '/v1/hosts', undefined, asScraper)).status).toBe(401);
});

test('the figures follow the fleet, and no host, session or method adds a series', async () => {
  const before = await scrape(fleet.api);
  const host = await fleet.attachHost('alpha');
  await fleet.addHost('gone', { address: `127.0.0.1:${await freePort()}` });
  await shows({ 'drover_hosts{state="online"}': 1, 'drover_hosts{state="new"}': 1 });
  await fleet.api.ok('DELETE', '/v1/hosts/gone?uninstall=true');

  const rpc = await fleet.rpc();
  await rpc.refusal('no/such/method');
  await shows({
    'drover_frames_total{direction="received"}': 3,
    'drover_frames_total{direction="sent"}': 2,
  });
  await rpc.startTurn(await rpc.startSession(host), 'true');
  await addTestRelease(fleet, 'broken', { prelude: DIES_AT_START });
  await fleet.api.deploy('alpha', { version: 'broken' });

  await shows({
    drover_clients: 1,
    drover_links: 1,
    drover_open_remnants: 1,
    drover_unfinished_operations: 0,
    'drover_hosts{state="removed"}': 1,
    'drover_operations_total{outcome="complete"}': 1,
    'drover_operations_total{outcome="rolled_back"}': 1,
    'drover_operations_total{outcome="failed"}': 0,
    'drover_relay_duration_seconds_count{lane="slow"}': 1,
    'drover_relay_duration_seconds_count{lane="mutations"}': 1,
  });
  rpc.client.close();
  await shows({ drover_clients: 0 });
  const after = await scrape(fleet.api);
  expect(after['drover_relay_duration_seconds_sum{lane="slow"}']).toBeGreaterThan(0);
  expect(ownSeries(after)).toEqual(ownSeries(before));
});

test('session calls over REST are timed too, each once', async () => {
  const counts = async () => {
    const samples = await scrape(fleet.api);
    return ['slow', 'mutations'].map(
      (lane) => samples[`drover_relay_duration_seconds_count{lane="${lane}"}`]!,
    );
  };
  const before = await counts();

  const { ref } = await fleet.api.post('/v1/sessions', { host: 'alpha', cwd: '/' });
  await fleet.api.post(`/v1/sessions/${ref}/turns`, { text: 'true' });

  expect(await counts()).toEqual(before.map((count) => count + 1));
});

test('the manual lists every metric, and the alert rules use no other', async () => {
  const text = await (await fetchMetrics(fleet.api)).text();
  const served = [...text.matchAll(/^# TYPE (\w+)/gm)].map(([, name]) => name!);
  const namedIn = async (path: string) => {
    const content = await readFile(new URL(`../../${path}`, import.meta.url), 'utf8');
    return content.match(/\b(drover|nodejs)_\w+/g)!.map((name) => name.replace(/_bucket$/, ''));
  };
  const documented = await namedIn('docs/operate/monitoring.md');
  expect(documented).toEqual(
    expect.arrayContaining(served.filter((name) => name.startsWith('drover'))),
  );
  const alerted = await namedIn('deploy/prometheus/alerts.yml');
  expect(served).toEqual(expect.arrayContaining([...documented, ...alerted]));
});

test('work waits in a queue until a worker starts, whose outcome every replica counts', async () => {
  const relay = await fleet.startReplica({}, 'relay');
  await fleet.live[0]!.stop();
  const restart = await fleet.api.post('/v1/hosts/alpha/restart');
  await shows({
    drover_workers: 0,
    drover_replicas: 1,
    'drover_queue_depth{queue="operations"}': 1,
  });
  expect((await scrape(relay))['drover_queue_age_seconds{queue="operations"}']).toBeGreaterThan(0);

  const worker = await fleet.startReplica({}, 'worker');
  await fleet.api.finished(restart);
  await shows({
    'drover_operations_total{outcome="complete"}': 1,
    'drover_queue_depth{queue="operations"}': 0,
    'drover_queue_age_seconds{queue="operations"}': 0,
  });
  await shows({ drover_workers: 1, drover_replicas: 2 }, worker);
});

test('a scrape works without the stores, says so, and leaves out what is not known', async () => {
  const stores = (up: number) => ({
    'drover_store_up{store="postgres"}': up,
    'drover_store_up{store="redis"}': up,
  });
  await shows(stores(1));
  await Promise.all([fleet.postgres.stop(), fleet.redis.stop()]);
  await shows(stores(0));
  expect(await scrape(fleet.api)).not.toHaveProperty('drover_open_remnants');
});
