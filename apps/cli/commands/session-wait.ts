import type { Command } from 'commander';
import { hasCode } from '#api/error';
import type { SessionWait } from '#api/sessions';
import { Rest } from '#cli/client/rest';
import { describeEnd, exitStatusOf } from '#cli/sessions/printer';
import { Exit, whileWatching } from '#cli/terminal/exit';
import { note, Output } from '#cli/terminal/output';
import { OUTAGE_MS, retry } from '#client/retry';
import { examples, type JsonOption, seconds } from './options.ts';
import { withRef } from './session-argument.ts';

const DEFAULT_TIMEOUT_SEC = 24 * 60 * 60;
/** Short enough for a proxy's idle limit. */
const WAIT_SEC = 20;

async function untilIdle(ref: string, timeoutSec: number): Promise<SessionWait> {
  const rest = await Rest.connect();
  const deadline = performance.now() + timeoutSec * 1000;
  const leftSec = (): number => Math.max(0, Math.ceil((deadline - performance.now()) / 1000));
  const ask = (mostSec: number): Promise<SessionWait> =>
    retry(
      () =>
        rest.request('GET /v1/sessions/{ref}/wait', {
          params: { ref },
          query: { waitSec: Math.min(mostSec, leftSec()) },
          keepTrying: true,
          timeoutMs: WAIT_SEC * 1000 + 2 * OUTAGE_MS,
        }),
      (error) => hasCode(error, 'hub_unavailable'),
      { forMs: Math.min(OUTAGE_MS, leftSec() * 1000), onDelay: note },
    );
  let state = await ask(0);
  return whileWatching('The turn carries on.', async () => {
    let told: string | undefined;
    while (!state.isIdle && leftSec() > 0) {
      const waitingFor = state.turn?.waitingFor;
      if (waitingFor && waitingFor !== told)
        note(`${ref} waits for a person. \`drover session attach ${ref}\` shows why.`);
      told = waitingFor;
      state = await ask(WAIT_SEC);
    }
    return state;
  });
}

async function wait(ref: string, options: JsonOption & { timeout?: number }) {
  const state = await untilIdle(ref, options.timeout ?? DEFAULT_TIMEOUT_SEC);
  const { isIdle, turn } = state;
  const output = new Output(options);
  if (!isIdle) {
    output.result(state);
    note(`The time is up, and ${ref} is still at work.`);
    process.exitCode = Exit.tryLater;
  } else if (turn) {
    const end = { ...turn, type: 'end', turnId: turn.id } as const;
    const asks = turn.waitingFor ? ' It waits for an answer.' : '';
    output.result(state, `The turn of ${ref} ended: ${describeEnd(end) ?? 'completed'}.${asks}`);
    process.exitCode = exitStatusOf(end);
  } else {
    output.result(state, `${ref} has had no turn.`);
  }
}

export function addWaitCommand(onSession: (name: string, summary: string) => Command): void {
  onSession('wait', "wait until no turn is running or queued, and exit with the last one's status")
    .option('--timeout <duration>', 'give up after this long, with status 5 (default: 1d)', seconds)
    .addHelpText('after', examples('drover session wait nightly --timeout 30m'))
    .action(withRef(wait));
}
