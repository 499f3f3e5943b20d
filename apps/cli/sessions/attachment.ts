import { explain } from '#api/error';
import type { Escalation } from '#appwire/threads';
import type { Rpc } from '#cli/client/rpc';
import { interruptionOf, mutationOn, readThread, wholeApproval } from '#client/session-calls';
import type { SessionFeed } from '#sessions/feed';
import type { SessionEvent } from '#sessions/transcript';
import { isAnnotation, openAnnotated } from './annotated.ts';
import { answerRequest, describeRequest, detailsOf, whyDenyOnly } from './approvals.ts';
import { describeEnd, passageOf, WITHDRAWN } from './printer.ts';
import { Screen } from './screen.ts';

const ANSWER = /^(y|ye|yes|n|no)$/i;
const KEYS = 'Enter sends, Ctrl-C interrupts the turn, and Ctrl-D leaves it running.';

/** An interactive view of a session, in which a person can send turns and answer requests. */
export class Attachment {
  #screen!: Screen;
  /** The request that an answer goes to. */
  #asked: Escalation | undefined;
  #lastPassage: string | undefined;
  /** Whether all of that request is on the screen. */
  #isShown = false;
  /** The newest turn on the screen, which is the one that Ctrl-C means. */
  #turnId: string | undefined;
  #actions: Promise<void> = Promise.resolve();

  constructor(
    private readonly rpc: Rpc,
    private readonly ref: string,
  ) {}

  /** Resolves when the person leaves, and all that they sent has arrived. */
  async run(): Promise<void> {
    const { feed, recent } = await openAnnotated(this.rpc, this.ref, {
      isAppendOnly: true,
      onApprovals: (pending) => this.#ask(pending[0]),
    });
    using screen = new Screen({
      onEntry: (text) => this.#onEntry(text),
      onInterrupt: () => this.#interrupt(this.#turnId),
    });
    this.#screen = screen;
    screen.say(`Attached to ${this.ref}. ${KEYS}`);
    for (const event of feed.skim(recent)) this.#show(event);
    await Promise.race([this.#follow(feed), screen.closed]);
    await this.#actions;
  }

  async #follow(feed: SessionFeed): Promise<void> {
    for await (const event of feed.events()) this.#show(event);
  }

  #show(event: SessionEvent): void {
    const screen = this.#screen;
    if (passageOf(event) !== this.#lastPassage) screen.endLine();
    this.#lastPassage = passageOf(event);
    if (event.turnId) this.#turnId = event.turnId;
    if (event.type === 'end') screen.say(`[${describeEnd(event) ?? 'done'}]`);
    else if (event.type === 'input') screen.say(event.text.trimEnd().replace(/^/gm, '> '));
    else if (event.type === 'reset') screen.say(WITHDRAWN);
    else if (isAnnotation(event)) screen.say(event.text);
    else screen.write(event.text);
  }

  #ask(request: Escalation | undefined): void {
    if (request?.escalationId === this.#asked?.escalationId) return;
    const screen = this.#screen;
    // An answer that was typed for one request must not go to the next.
    if (ANSWER.test(screen.typed.trim())) screen.discardTyped();
    this.#asked = request;
    this.#isShown = false;
    if (!request) return screen.setLabel('> ');
    if (!request.drover?.isCut) return this.#showRequest(request);
    screen.setLabel('Reading a request; n denies it. ');
    this.#act(async () => this.#showRequest(await wholeApproval(this.rpc, this.ref, request)));
  }

  #showRequest(request: Escalation): void {
    if (request.escalationId !== this.#asked?.escalationId) return;
    const screen = this.#screen;
    const denyOnly = whyDenyOnly(request);
    for (const details of detailsOf(request)) screen.say(details);
    screen.say(`? ${describeRequest(request)}`);
    if (denyOnly) screen.say(denyOnly);
    screen.setLabel(denyOnly ? 'Enter n to deny it: ' : 'Allow it? [y/n] ');
    this.#isShown = true;
  }

  #onEntry(text: string): void {
    const request = this.#asked;
    if (!request) return this.#act(() => this.#send(text));
    if (!ANSWER.test(text.trim()))
      return this.#screen.say('Answer y or n first. The up arrow brings back what you typed.');
    const approve = /^y/i.test(text.trim());
    if (approve && !this.#isShown)
      return this.#screen.say('This request has not been shown yet, so it was not approved.');
    this.#act(() => answerRequest(this.rpc, this.ref, request, approve));
  }

  /** Keeps the person's actions in order. One that fails does not end the view. */
  #act(action: () => Promise<void>): void {
    this.#actions = this.#actions.then(action).catch((error: unknown) => {
      this.#screen.say(explain(error));
    });
  }

  async #send(text: string): Promise<void> {
    const thread = await readThread(this.rpc, this.ref);
    const isBusy = thread.status.type === 'active';
    const params = { ...mutationOn(thread), input: [{ type: 'text', text }] };
    await this.rpc.call(isBusy ? 'turn/queue' : 'turn/start', params);
    if (isBusy) this.#screen.say('[queued until this turn ends]');
  }

  #interrupt(turnId: string | undefined): void {
    this.#act(async () => {
      const thread = await readThread(this.rpc, this.ref);
      if (!thread.evener.activeTurnId)
        return this.#screen.say('No turn is running. Ctrl-D leaves.');
      await this.rpc.call('turn/interrupt', interruptionOf(thread, turnId));
    });
  }
}
