// What the benchmark's programs share: their sizes, their start and their end.
import { once } from 'node:events';
import { InvalidArgumentError } from 'commander';
import { ensurePrograms } from '#embedded/programs';
import type { TestFleet } from '#test/support/fleet';

export function wholeNumber(min: number, max: number): (text: string) => number {
  return (text) => {
    const value = Number(text);
    if (/^\d+$/.test(text) && value >= min && value <= max) return value;
    throw new InvalidArgumentError(`Give a whole number from ${min} to ${max}.`);
  };
}

/** Reads `100,1000`. */
export function risingSizes(min: number, max: number): (text: string) => number[] {
  return (text) => {
    const sizes = text.split(',').map(wholeNumber(min, max));
    if (sizes.length <= 4 && sizes.every((size, at) => size > (sizes[at - 1] ?? 0))) return sizes;
    throw new InvalidArgumentError('Give up to four sizes, smallest first, with commas between.');
  };
}

export async function secondsOf(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}

/**
 * Prints what `measure` returns, stops the fleets and exits: with 1 if it failed or was
 * interrupted, or if a replica logged an error.
 */
export async function runBenchmark(
  fleets: TestFleet[],
  measure: () => Promise<string | void>,
  cleanUp: () => unknown = () => {},
): Promise<void> {
  const logged = (): string[] =>
    fleets.flatMap(({ replicas }) => replicas).flatMap(({ errors }) => errors);
  const interrupted = ['SIGINT', 'SIGTERM'].map(async (signal) => {
    await once(process, signal);
    // npm passes on the terminal's signal, and that second one must not cut the clean-up short.
    process.on(signal, () => {});
    throw new Error(signal);
  });
  try {
    if (process.platform !== 'linux') throw new Error('it reads /proc. Run it on Linux.');
    await ensurePrograms(['postgres', 'redis', 'sshd'], (line) => console.error(line));
    const report = await Promise.race([measure(), ...interrupted]);
    if (report) console.log(report);
    if (logged().length > 0) throw new Error('a replica logged errors');
  } catch (error) {
    console.error([`The benchmark failed: ${(error as Error).message}`, ...logged()].join('\n'));
    process.exitCode = 1;
  }
  await cleanUp();
  for (const fleet of fleets) if (fleet.dir) await fleet.stop();
  process.stdout.write('', () => process.exit());
}
