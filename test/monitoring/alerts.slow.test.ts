import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cp, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { freePort } from '#embedded/ports';
import { condaPrograms } from '#test/support/conda';
import { debianProgram } from '#test/support/debian';
import { useFleet } from '#test/support/fleet';
import { fetchMetrics, METRICS_TOKEN } from '#test/support/metrics';

/** For each alert: a series, its values a minute apart when all is well, and when it is not. */
const CASES: Record<string, [string, string, string]> = {
  DroverDown: ['up{}', '1+0x30', '0+0x30'],
  DroverReplicaDown: ['up{}', '1+0x27 0 0 0', '0+0x30'],
  DroverPostgresUnreachable: ['drover_store_up{store="postgres",}', '1+0x30', '0+0x30'],
  DroverRedisUnreachable: ['drover_store_up{store="redis",}', '1+0x30', '0+0x30'],
  DroverNoWorker: ['drover_workers{}', '1+0x30', '0+0x30'],
  DroverQueueStalled: ['drover_queue_age_seconds{queue="jobs",}', '2+0x30', '0+60x30'],
  DroverWebhooksBehind: ['drover_queue_age_seconds{queue="webhooks",}', '90+0x30', '0+60x30'],
  DroverHostsOffline: ['drover_hosts{state="offline",}', '0+0x25 1+0x4', '1+0x30'],
  DroverHostsBlocked: ['drover_hosts{state="blocked",}', '0+0x30', '1+0x30'],
  DroverOperationsFailing: [
    'drover_operations_total{outcome="failed",}',
    '3+0x25 0+0x4',
    '0+0x25 1+0x4',
  ],
  DroverRemnantOpen: ['drover_open_remnants{}', '0+0x25 1+0x4', '1+0x30'],
  DroverRelaySlow: [
    'drover_relay_duration_seconds_bucket{lane="reads",le="2.5",}',
    '0+99x30',
    '0+50x30',
  ],
  DroverEventLoopLag: ['nodejs_eventloop_lag_p99_seconds{}', '0.02+0x30', '0.5+0x30'],
};
const ALL_CALLS = ['5', '+Inf'].map(
  (le) => `drover_relay_duration_seconds_bucket{lane="reads",le="${le}",}`,
);

const fleet = useFleet({ release: null, env: { DROVER_METRICS_TOKEN: METRICS_TOKEN } });
let [bin, dir, promtoolPath] = ['', '', ''];

function promtool(args: string[], input?: string) {
  return execFileSync(promtoolPath, args, { cwd: dir, input, encoding: 'utf8' });
}

beforeAll(async () => {
  [bin, dir] = [await condaPrograms('prometheus'), join(fleet.dir, 'prometheus')];
  // conda-forge's package has only the server.
  promtoolPath = await debianProgram('promtool', 'prometheus');
  await cp(new URL('../../deploy/prometheus', import.meta.url), dir, { recursive: true });
  await writeFile(join(dir, 'metrics-token'), `${METRICS_TOKEN}\n`);
}, 600_000);

test('promtool accepts the configuration, the rules and what a replica serves', async () => {
  expect(promtool(['check', 'config', 'prometheus.yml'])).toContain(
    `${Object.keys(CASES).length} rules found`,
  );
  expect(promtool(['check', 'metrics'], await (await fetchMetrics(fleet.api)).text())).toBe('');
});

test('each alert says what to do, fires on its fault, and is quiet without it', async () => {
  const { rules } = parse(await readFile(join(dir, 'alerts.yml'), 'utf8')).groups[0];
  expect(rules.map(({ alert }: any) => alert)).toEqual(Object.keys(CASES));
  for (const { annotations } of rules) expect(annotations.description).toMatch(/\. .+\.$/);

  const input = (series: string, values: string) => ({
    series: series.replace('}', 'job="drover",instance="a"}'),
    values,
  });
  const tests = Object.entries(CASES).flatMap(([alert, [series, ...histories]]) =>
    histories.map((values, firing) => ({
      name: `${alert} on ${values}`,
      interval: '1m',
      input_series: [input(series, values), ...ALL_CALLS.map((all) => input(all, '0+100x30'))],
      promql_expr_test: [
        {
          expr: `count(ALERTS{alertname="${alert}",alertstate="firing"}) or vector(0)`,
          eval_time: '30m',
          exp_samples: [{ labels: '{}', value: firing }],
        },
      ],
    })),
  );
  await writeFile(join(dir, 'cases.yml'), stringify({ rule_files: ['alerts.yml'], tests }));
  expect(promtool(['test', 'rules', 'cases.yml'])).toContain('SUCCESS');
});

test('Prometheus scrapes a replica with the shipped configuration', async () => {
  const config = await readFile(join(dir, 'prometheus.yml'), 'utf8');
  const here = config.replace('127.0.0.1:9280', new URL(fleet.api.url).host);
  await writeFile(join(dir, 'here.yml'), here.replaceAll('15s', '2s'));
  const address = `127.0.0.1:${await freePort()}`;
  const args = ['--config.file=here.yml', `--web.listen-address=${address}`];
  const prometheus = spawn(join(bin, 'prometheus'), args, { cwd: dir, stdio: 'ignore' });
  const ended = once(prometheus, 'exit');
  onTestFinished(async () => {
    prometheus.kill('SIGKILL');
    await ended;
  });

  const workers = async () => {
    const response = await fetch(`http://${address}/api/v1/query?query=drover_workers`);
    return ((await response.json()) as any).data.result[0].value[1];
  };
  await expect.poll(workers, { timeout: 60_000 }).toBe('1');
});
