import { constants } from 'node:os';
import { DroverError, type ErrorCode, hasCode } from '#api/error';
import { note } from './output.ts';

export const Exit = {
  failed: 1,
  usage: 2,
  refused: 3,
  notFound: 4,
  tryLater: 5,
  outcomeUnknown: 6,
} as const;

export const EXIT_STATUS_HELP = `
Exit status:
  0    Success
  ${Exit.failed}    Any other failure, a value that Drover refuses included
  ${Exit.usage}    The command line does not parse: an unknown option, say, or a missing argument
  ${Exit.refused}    The token is missing, is not valid or lacks the right
  ${Exit.notFound}    What the command names does not exist, or the token cannot see it
  ${Exit.tryLater}    Drover is away, busy or limiting the rate: try again later
  ${Exit.outcomeUnknown}    The request may have taken effect: check before you repeat it
  130  Ctrl-C
  141  The reader of the output has gone`;

const STATUS_BY_CODE: Partial<Record<ErrorCode, number>> = {
  unauthenticated: Exit.refused,
  forbidden: Exit.refused,
  not_found: Exit.notFound,
  host_not_found: Exit.notFound,
  remnant_not_found: Exit.notFound,
  store_unavailable: Exit.tryLater,
  too_many_requests: Exit.tryLater,
  host_busy_operation: Exit.tryLater,
  host_busy_transient: Exit.tryLater,
  request_in_progress: Exit.outcomeUnknown,
  outcome_unknown: Exit.outcomeUnknown,
};

export function statusOfError(error: unknown): number {
  return (error instanceof DroverError && STATUS_BY_CODE[error.code]) || Exit.failed;
}

/** The status that a shell reports for a process which this signal ended. */
export function statusOf(signal: NodeJS.Signals): number {
  return 128 + constants.signals[signal];
}

function isConnectionLost(error: unknown): error is DroverError {
  return statusOfError(error) === Exit.tryLater || hasCode(error, 'hub_unavailable', 'timed_out');
}

/**
 * For watching work that runs elsewhere. Ctrl-C stops only the watching, and says so. A lost connection does not mean
 * that the work failed, or should be started again.
 */
export async function whileWatching<Result>(
  leavingMessage: string,
  watch: () => Promise<Result>,
): Promise<Result> {
  const leave = (): void => {
    note(`\n${leavingMessage}`);
    process.exit(statusOf('SIGINT'));
  };
  process.once('SIGINT', leave);
  try {
    return await watch();
  } catch (error) {
    if (!isConnectionLost(error)) throw error;
    const next = `${error.next} The work may have run, or be running: check before you repeat it.`;
    throw new DroverError('outcome_unknown', error.message, next.trim(), error.data);
  } finally {
    process.off('SIGINT', leave);
  }
}
