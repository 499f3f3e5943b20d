import { constants } from 'node:os';
import { note } from './output.ts';

/** The status that a shell reports for a process which this signal ended. */
export function statusOf(signal: NodeJS.Signals): number {
  return 128 + constants.signals[signal];
}

/** A reader that has had enough, such as `head`, ends this process as SIGPIPE would. */
export function endOnClosedPipe(): void {
  for (const stream of [process.stdout, process.stderr]) {
    stream.on('error', (error: NodeJS.ErrnoException) => {
      if (error.code === 'EPIPE') process.exit(statusOf('SIGPIPE'));
      if (stream === process.stdout) note(`drover: Cannot write the output (${error.code}).`);
      process.exit(1);
    });
  }
}

/** For watching work that runs elsewhere: Ctrl-C ends only the watching, and says so. */
export async function whileWatching<Result>(
  farewell: string,
  watch: () => Promise<Result>,
): Promise<Result> {
  const leave = (): void => {
    note(`\n${farewell}`);
    process.exit(statusOf('SIGINT'));
  };
  process.once('SIGINT', leave);
  try {
    return await watch();
  } finally {
    process.off('SIGINT', leave);
  }
}
