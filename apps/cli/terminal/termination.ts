import { setTimeout as sleep } from 'node:timers/promises';
import { explain } from '#api/error';
import { Exit, statusOf } from './exit.ts';
import { note } from './output.ts';

const CANCEL_DEADLINE_MS = 20_000;

export interface Cancellation {
  /** Ends the work where it runs, and says what it did. */
  cancel(): Promise<string>;
  /** What to say if that fails. */
  warning(): string;
}

/** Called when a write fails. `cancelWhenUnwanted` replaces it while its work runs. */
let onWriteFailed = (status: number): void => process.exit(status);

/** When a reader such as `head` closes the pipe, this process exits as it would on SIGPIPE. */
export function endOnClosedPipe(): void {
  for (const stream of [process.stdout, process.stderr]) {
    stream.on('error', (error: NodeJS.ErrnoException) => {
      if (error.code === 'EPIPE') return onWriteFailed(statusOf('SIGPIPE'));
      if (stream === process.stdout) note(`drover: Cannot write the output (${error.code}).`);
      onWriteFailed(Exit.failed);
    });
  }
}

export function outliveClosedPipe(): void {
  onWriteFailed = () => {};
}

/**
 * Cancels the work on SIGTERM, as when a CI job is cancelled, or when its output is closed. Otherwise `yes | head`
 * would go on filling the host's disk.
 */
export async function cancelWhenUnwanted(
  cancellation: Cancellation,
  work: () => Promise<void>,
): Promise<void> {
  let leaving: Promise<never> | undefined;
  const exitAtOnce = onWriteFailed;
  onWriteFailed = (status) => void (leaving ??= leave(cancellation, status));
  // The listener stays during the cancellation, since some supervisors send the signal twice.
  const onSignal = (): void => void (leaving ??= leave(cancellation, statusOf('SIGTERM')));
  process.on('SIGTERM', onSignal);
  try {
    await work();
  } finally {
    await leaving;
    process.off('SIGTERM', onSignal);
    onWriteFailed = exitAtOnce;
  }
}

async function leave(cancellation: Cancellation, status: number): Promise<never> {
  // A closed pipe is a normal end, so only a failure to cancel is reported.
  const isQuiet = status === statusOf('SIGPIPE');
  const said = await Promise.race([
    cancellation.cancel().then(
      (done) => (isQuiet ? undefined : done),
      (error: unknown) => `${cancellation.warning()} ${explain(error)}`,
    ),
    sleep(CANCEL_DEADLINE_MS).then(() => cancellation.warning()),
  ]);
  if (said) note(said);
  process.exit(status);
}
