// How long after its worker is killed or frozen an operation moves on, at default settings.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { waitUntil } from '#embedded/wait';
import { TestFleet } from '#test/support/fleet';
import { addTestRelease, holdAt } from '#test/support/releases';
import { runBenchmark } from './program.ts';
import { median } from './report.ts';

const ROUNDS = 4;
const DEADLINE_MS = 60_000;

async function until(what: string, condition: () => boolean | Promise<boolean>) {
  if (!(await waitUntil(condition, DEADLINE_MS))) throw new Error(`gave up waiting for ${what}`);
}

/** From the signal until a successor has raised the fence, looked at the host and begun a step. */
async function takeoverSeconds(fleet: TestFleet, signal: NodeJS.Signals, round: number) {
  while (fleet.live.length < 3) await fleet.startReplica({}, 'worker');
  const host = await fleet.attachHost();
  const held = await holdAt(host, 'verify-new');
  const { id } = await fleet.api.startDeploy(host.name, { version: 'new' });
  const read = () => fleet.api.get(`/v1/operations/${id}`);
  const lines = async (start: string): Promise<string[]> =>
    (await read()).progress
      .map((line: any) => line.message)
      .filter((line: string) => line.startsWith(start));
  await until('the verify step', () => existsSync(join(host.home, 'at-verify-new')));
  const [taken = ''] = await lines('Replica');
  const worker = fleet.live.find(({ name }) => taken.includes(`${name} `))!;
  // Spreads the rounds over the 2.5 s between two renewals of the lease.
  await sleep((round * 2_500) / ROUNDS);

  const start = performance.now();
  worker.child.kill(signal);
  await held.release();
  await until('a successor', async () => (await lines('Uploading')).length > 1);
  const seconds = (performance.now() - start) / 1000;

  await worker.kill();
  await until('the deploy', async () => (await read()).state === 'complete');
  return seconds;
}

async function measure(fleet: TestFleet) {
  await fleet.start();
  await fleet.startReplica({}, 'relay');
  for (const version of ['old', 'new']) await addTestRelease(fleet, version);
  console.log('| Fault | Median | Worst |\n| --- | --- | --- |');
  for (const signal of ['SIGKILL', 'SIGSTOP'] as const) {
    const times: number[] = [];
    for (let round = 0; round < ROUNDS; round++)
      times.push(await takeoverSeconds(fleet, signal, round));
    console.log(
      `| ${signal} | ${median(times).toFixed(1)} s | ${Math.max(...times).toFixed(1)} s |`,
    );
  }
}

const fleet = new TestFleet({ replicas: 0, release: null });
await runBenchmark([fleet], () => measure(fleet));
