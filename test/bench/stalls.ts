// How long a big frame, from a client or a host, keeps another client's ping waiting.
import { once } from 'node:events';
import { loadavg } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { WebSocket } from 'ws';
import { dialAppWire } from '#appwire/dial';
import { APPWIRE_VERSION } from '#appwire/protocol';
import { TestFleet } from '#test/support/fleet';
import { ScriptedHub } from '#test/support/scripted-hub';
import { runBenchmark } from './program.ts';
import { median } from './report.ts';

const MIB = 2 ** 20;
const ROUNDS = 3;
const DEADLINE_MS = 120_000;

/** On a thread of its own, so that building a big frame does not count as the replica's delay. */
async function ping({ url, headers }: { url: string; headers: Record<string, string> }) {
  const client = await dialAppWire(url, headers);
  let longest = 0;
  parentPort!.on('message', () => {
    parentPort!.postMessage(longest);
    longest = 0;
  });
  while (client.isOpen) {
    const start = performance.now();
    await client.request('ping', {});
    longest = Math.max(longest, performance.now() - start);
    await sleep(2);
  }
}

async function measure(fleet: TestFleet, stopping: (() => unknown)[]) {
  const [load = 0] = loadavg();
  await fleet.start();
  const hub = await ScriptedHub.attach(fleet, 'alpha');
  const [url, headers] = [`${fleet.live[0]!.url}/rpc`, { authorization: `Bearer ${fleet.token}` }];
  const pinger = new Worker(new URL(import.meta.url), { workerData: { url, headers } });
  stopping.push(() => pinger.terminate());
  const longestPing = async (): Promise<number> => {
    pinger.postMessage(null);
    return (await once(pinger, 'message'))[0];
  };

  const socket = new WebSocket(url, { headers, maxPayload: 0 });
  await once(socket, 'open');
  const nextFrame = async (start: string) => {
    const [frame] = await once(socket, 'message', { signal: AbortSignal.timeout(DEADLINE_MS) });
    const head = frame.toString('utf8', 0, 500);
    if (!head.startsWith(start)) throw new Error(`expected ${start}, got ${head}`);
  };
  const call = (method: string, params: string) => {
    socket.send(`{"id":1,"method":"${method}","params":${params}}`);
    return nextFrame('{"id":1,"result"');
  };
  await call('initialize', JSON.stringify({ protocolVersion: APPWIRE_VERSION }));
  await call('thread/read', '{"ref":"alpha:s","subscribe":true}');
  hub.on('turn/steer', () => ({}));

  const ways: Record<string, (bulk: string) => Promise<unknown>> = {
    "A client's request": (bulk) => call('turn/steer', `{"input":${bulk},"ref":"alpha:s"}`),
    "A host's result": (bulk) => {
      hub.on('thread/turns/list', () => Buffer.from(`{"data":${bulk}}`));
      return call('thread/turns/list', '{"ref":"alpha:s"}');
    },
    "A host's notification": (bulk) => {
      const line = `{"method":"history/updated","params":{"items":${bulk},"ref":"local:s"}}`;
      for (const peer of hub.subscribersOf('local:s')) peer.write(line);
      return nextFrame('{"method":"history/updated"');
    },
    "A notification on the watcher's bridge": (bulk) => {
      hub.tellWatcher(`{"method":"evener/plugin/updated","params":{"x":${bulk}}}`);
      hub.tellWatcher('{"method":"evener/auth/updated","params":{}}');
      return nextFrame('{"method":"evener/host/notification"');
    },
  };
  const bulks = [`[{"text":"${'x'.repeat(100 * MIB)}"}]`, `[${'{},'.repeat((32 * MIB) / 3)}{}]`];

  console.log(
    `Longest ping in ms: median (worst) of ${ROUNDS}. Load before: ${load.toFixed(1)}.\n`,
  );
  console.log('| Big frame | 100 MiB of text | 32 MiB of `{},` |\n| --- | --- | --- |');
  for (const [name, send] of Object.entries(ways)) {
    const cells: string[] = [];
    for (const bulk of bulks) {
      const delays: number[] = [];
      for (let round = 0; round < ROUNDS; round++) {
        await longestPing();
        await send(bulk);
        await sleep(50);
        delays.push(await longestPing());
      }
      cells.push(`${Math.round(median(delays))} (${Math.round(Math.max(...delays))})`);
    }
    console.log(`| ${name} | ${cells.join(' | ')} |`);
  }
}

if (isMainThread) {
  const fleet = new TestFleet({ release: null });
  const stopping: (() => unknown)[] = [];
  const cleanUp = () => Promise.all(stopping.map((stop) => stop()));
  await runBenchmark([fleet], () => measure(fleet, stopping), cleanUp);
} else {
  await ping(workerData);
}
