import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { get } from 'node:http';
import { json } from 'node:stream/consumers';

/** Linux reports CPU time in ticks of 10 ms, whatever the kernel's own rate. */
const TICK_MICROSECONDS = 10_000;
const PROBE_DEADLINE_MS = 30_000;

/** The fields of /proc/PID/stat that follow the name. */
function statOf(pid: number | string): number[] {
  const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
  return stat
    .slice(stat.lastIndexOf(')') + 2)
    .split(' ')
    .map(Number);
}

export function cpuMicroseconds(pid: number): number {
  const [user = 0, system = 0] = statOf(pid).slice(11);
  return (user + system) * TICK_MICROSECONDS;
}

/** With its children, living or ended. */
export function familyCpuMicroseconds(pid: number): number {
  const children = readdirSync('/proc').flatMap((entry) => {
    try {
      const stat = statOf(entry);
      return stat[1] === pid ? stat.slice(11, 13) : [];
    } catch {
      // It is not a process, or it has just ended.
      return [];
    }
  });
  const ticks = [...children, ...statOf(pid).slice(11, 15)];
  return ticks.reduce((sum, each) => sum + each) * TICK_MICROSECONDS;
}

export function residentKib(pid: number): number {
  return Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]);
}

/** Makes a Node process answer `askProbe` at this socket. */
export function probeEnv(socketPath: string): NodeJS.ProcessEnv {
  const NODE_OPTIONS = `--import=${new URL('probe.js', import.meta.url).href}`;
  return { NODE_OPTIONS, BENCH_PROBE_SOCKET: socketPath };
}

/** After a garbage collection. */
export async function weigh(pid: number, probe: string) {
  const heapKib = (await askProbe<number>(probe, '/memory')) / 1024;
  return { heapKib, residentKib: residentKib(pid) };
}

export async function askProbe<Answer>(socketPath: string, path: string): Promise<Answer> {
  const signal = AbortSignal.timeout(PROBE_DEADLINE_MS);
  const [response] = await once(get({ socketPath, path, signal, agent: false }), 'response');
  return (await json(response)) as Answer;
}
