import { DroverError } from '#api/error';
import { outcomeOfEnd } from '#appwire/last-turn';
import type { Rpc } from '#cli/client/rpc';
import { whileWatching } from '#cli/terminal/exit';
import { note } from '#cli/terminal/output';
import { interruptionOf, readThread } from '#client/session-calls';
import type { SessionFeed } from '#sessions/feed';
import { openAnnotated } from './annotated.ts';
import { noteRequests } from './approvals.ts';
import { describeEnd, EventPrinter, exitStatusOf } from './printer.ts';

/** The one turn that `run` or `send` starts and watches. */
export class SentTurn {
  #started: Promise<string> | undefined;
  #isWithdrawn = false;
  #hasStarted = false;
  #wasLost = false;

  constructor(
    private readonly rpc: Rpc,
    private readonly text: string,
    private readonly isJson: boolean,
  ) {}

  get hasStarted(): boolean {
    return this.#hasStarted;
  }

  get wasLost(): boolean {
    return this.#wasLost;
  }

  /** Sets the process's exit status to the turn's. */
  async run(ref: string): Promise<void> {
    const { feed } = await openAnnotated(this.rpc, ref, {
      isAppendOnly: !this.isJson,
      onApprovals: noteRequests(ref),
    });
    if (this.#isWithdrawn) return;
    const started = (this.#started = feed.startTurn(this.text));
    const leavingMessage = `The turn carries on. \`drover session interrupt ${ref}\` ends it.`;
    await whileWatching(leavingMessage, async () => this.#watch(feed, await started));
  }

  /** Keeps the turn from being sent. Resolves once a send that is on its way has arrived. */
  async withdraw(): Promise<void> {
    this.#isWithdrawn = true;
    await this.#started?.catch(() => {});
  }

  /** Ends this turn and no other, and says what became of it. */
  async interrupt(ref: string): Promise<string> {
    await this.withdraw();
    const turnId = await this.#started;
    if (turnId === undefined) return 'Nothing was sent.';
    const params = interruptionOf(await readThread(this.rpc, ref), turnId);
    const wasRunning = await this.rpc.call('turn/interrupt', params).then(
      () => true,
      (error: unknown) => {
        if (error instanceof DroverError && error.data?.evenerErrorInfo === 'conflict')
          return false;
        throw error;
      },
    );
    return wasRunning ? `Interrupted the turn of ${ref}.` : 'The turn had already ended.';
  }

  async #watch(feed: SessionFeed, turnId: string): Promise<void> {
    this.#hasStarted = true;
    const printer = new EventPrinter(this.isJson);
    for await (const event of feed.events()) {
      if (event.turnId !== turnId || event.type === 'input') continue;
      // As text, stdout holds the command's output and nothing else.
      if (this.isJson || event.type !== 'end') await printer.print(event);
      if (event.type !== 'end') continue;
      printer.finish();
      if (event.status !== 'completed') note(`Turn ${describeEnd(event)}`);
      else if (event.deniedRequests) note(`The work may be incomplete: ${describeEnd(event)}.`);
      this.#wasLost = outcomeOfEnd(event.status, event.error) === 'lost';
      process.exitCode = exitStatusOf(event) || (printer.hasGap ? 1 : 0);
      return;
    }
  }
}
