import { setTimeout as sleep } from 'node:timers/promises';
import { explain } from '#api/error';
import { statusOf } from './exit.ts';
import { note } from './output.ts';

const CANCEL_DEADLINE_MS = 20_000;

export interface Cancellation {
  /** Ends the work where it runs, and says what it did. */
  cancel(): Promise<string>;
  /** What to say if that fails. */
  warning(): string;
}

/** SIGTERM means that the work is no longer wanted, as when a CI job is cancelled. */
export async function cancelOnSigterm(
  cancellation: Cancellation,
  work: () => Promise<void>,
): Promise<void> {
  let leaving: Promise<never> | undefined;
  // The listener stays during the cancellation, since some supervisors send the signal twice.
  const onSignal = (): void => void (leaving ??= leave(cancellation));
  process.on('SIGTERM', onSignal);
  try {
    await work();
  } finally {
    await leaving;
    process.off('SIGTERM', onSignal);
  }
}

async function leave(cancellation: Cancellation): Promise<never> {
  const said = await Promise.race([
    cancellation.cancel().catch((error: unknown) => `${cancellation.warning()} ${explain(error)}`),
    sleep(CANCEL_DEADLINE_MS).then(() => cancellation.warning()),
  ]);
  note(said);
  process.exit(statusOf('SIGTERM'));
}
