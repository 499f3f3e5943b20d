import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { get } from 'node:http';
import { json } from 'node:stream/consumers';

/** Linux reports CPU time in ticks of 10 ms, whatever the kernel's own rate. */
const TICK_MICROSECONDS = 10_000;
const PROBE_DEADLINE_MS = 30_000;

export function cpuMicroseconds(pid: number): number {
  const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  return (Number(fields[11]) + Number(fields[12])) * TICK_MICROSECONDS;
}

export function residentKib(pid: number): number {
  return Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]);
}

export async function askProbe<Answer>(socketPath: string, path: string): Promise<Answer> {
  const signal = AbortSignal.timeout(PROBE_DEADLINE_MS);
  const [response] = await once(get({ socketPath, path, signal, agent: false }), 'response');
  return (await json(response)) as Answer;
}
