// Preloaded into a Node process under test, to report its memory and queries, and to profile it.
import { createServer } from 'node:http';
import { Session } from 'node:inspector/promises';
import { isMainThread } from 'node:worker_threads';

const inspector = new Session();

let queries: Record<string, number> = {};

/** By the start of their text, and with `begin` and `commit`: each is a round trip. */
async function countQueries(): Promise<void> {
  const prototype: any = (await import('pg')).default.Client.prototype;
  const { query } = prototype;
  queries = {};
  prototype.query = function (text: string, ...rest: unknown[]) {
    const start = text.slice(0, 60).replaceAll(/\s+/g, ' ').trim();
    queries[start] = (queries[start] ?? 0) + 1;
    return query.call(this, text, ...rest);
  };
}

const ANSWERS: Record<string, () => Promise<unknown>> = {
  async '/memory'() {
    // The first collection only schedules the release of buffers.
    for (let pass = 0; pass < 2; pass++) await inspector.post('HeapProfiler.collectGarbage');
    const { heapUsed, external } = process.memoryUsage();
    return heapUsed + external;
  },
  '/queries/start': countQueries,
  '/queries/stop': () => Promise.resolve(queries),
  async '/profile/start'() {
    await inspector.post('Profiler.enable');
    return inspector.post('Profiler.start');
  },
  '/profile/stop': async () => (await inspector.post('Profiler.stop')).profile,
};

async function answer(path: string): Promise<string> {
  return JSON.stringify((await ANSWERS[path]?.()) ?? null);
}

if (isMainThread) {
  inspector.connect();
  createServer(({ url = '' }, response) => void answer(url).then((body) => response.end(body)))
    .listen(process.env.BENCH_PROBE_SOCKET)
    .unref();
}
