import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';

const PROGRAM = fileURLToPath(new URL('../soak/run.mjs', import.meta.url));
const DEADLINE_MS = 8 * 60_000;

function soak(...args: string[]) {
  return new Promise<{ status: unknown; report: string }>((resolve) => {
    execFile(process.execPath, [PROGRAM, ...args], { timeout: DEADLINE_MS }, (error, out, err) =>
      resolve({ status: error?.code ?? 0, report: out + err }),
    );
  });
}

test(
  'a minute of faults loses nothing',
  async () => {
    const { status, report } = await soak('--seed', '1', '--minutes', '1');
    expect(status, report).toBe(0);
    expect(Number(/Faults: (\d+)/.exec(report)?.[1])).toBeGreaterThan(10);
    expect(Number(/Turns: (\d+)/.exec(report)?.[1])).toBeGreaterThan(10);
  },
  DEADLINE_MS,
);

test(
  'the checker fails when hubs do not deduplicate turns',
  async () => {
    const sabotage = ['--without', 'deduplication', '--faults', 'drop-clients'];
    const { status, report } = await soak('--minutes', '0.5', ...sabotage);
    expect(report).toMatch(/FAILED +Every acknowledged turn ran exactly once/);
    expect(status).toBe(1);
  },
  DEADLINE_MS,
);
