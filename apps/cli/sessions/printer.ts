import { once } from 'node:events';
import { describeDenials } from '#appwire/denials';
import { outcomeOfEnd, withOutcome } from '#appwire/last-turn';
import { statusOf } from '#cli/terminal/exit';
import { note } from '#cli/terminal/output';
import { safeJson, safeText, splitUnfinished } from '#cli/terminal/text';
import { Joiner } from '#sessions/joiner';
import { bytesOf } from '#sessions/output-reader';
import type { OutputEvent, SessionEvent, TurnEnd } from '#sessions/transcript';
import { isAnnotation } from './annotated.ts';

export const WITHDRAWN = '[the unfinished reply above was withdrawn]';

/** A key that is the same for events whose text continues on the same line. */
export function passageOf(event: SessionEvent): string {
  return `${event.type} ${'source' in event ? event.source : ''}`;
}

/** What a shell would report for the turn. */
export function exitStatusOf({ status, exitCode = 0, error, deniedRequests }: TurnEnd): number {
  if (outcomeOfEnd(status, error) === 'interrupted') return statusOf('SIGINT');
  if (status !== 'completed' || (deniedRequests && !exitCode)) return 1;
  return Number.isInteger(exitCode) && exitCode >= 0 && exitCode <= 255 ? exitCode : 1;
}

/** Undefined for a turn that went well. */
export function describeEnd({
  status,
  exitCode,
  error,
  deniedRequests,
}: TurnEnd): string | undefined {
  if (status !== 'completed') return error ? `${outcomeOfEnd(status, error)}: ${error}` : status;
  if (deniedRequests) return describeDenials(deniedRequests);
  return exitCode ? `exit status ${exitCode}` : undefined;
}

/** Writes events to stdout, as text or as one JSON object a line. A pipe gets output unchanged. */
export class EventPrinter {
  /** Whether the host could not give some of the output. */
  hasGap = false;
  #isMidLine = false;
  #held = '';
  #lastPassage: string | undefined;
  #joiner = new Joiner();

  constructor(private readonly isJson: boolean) {}

  /** Waits for a slow reader, whose backlog would otherwise pile up here. */
  async print(event: SessionEvent): Promise<void> {
    if (isAnnotation(event)) return event.isNotice ? this.#note(event.text) : undefined;
    const isGap = event.type === 'output' && event.missingBytes !== undefined;
    this.hasGap ||= isGap;
    if (isGap && !this.isJson) return note(event.text.trimEnd());
    if (event.type === 'reset' && !this.isJson) this.#note(WITHDRAWN);
    const data = this.isJson ? this.#jsonLine(event) : this.#render(event);
    if (data.length > 0 && !process.stdout.write(data)) await once(process.stdout, 'drain');
  }

  /** Ends the last line on a terminal, so that the shell's prompt starts on a new one. Nothing is added to a pipe. */
  finish(): void {
    if (!this.#isMidLine || !process.stdout.isTTY) return;
    process.stdout.write('\n');
    this.#isMidLine = false;
  }

  #note(text: string): void {
    this.finish();
    note(text);
  }

  #jsonLine(event: SessionEvent): string {
    if (event.type === 'end' || event.type === 'reset') this.#joiner = new Joiner();
    return `${safeJson(withOutcome(this.#joiner.join(event)))}\n`;
  }

  #render(event: SessionEvent): string | Buffer {
    const continues = passageOf(event) === this.#lastPassage;
    this.#lastPassage = passageOf(event);
    const lineBreak = this.#isMidLine && !continues ? '\n' : '';
    if (event.type === 'output' && !process.stdout.isTTY) return this.#unchanged(event, lineBreak);
    const carried = continues ? this.#held : '';
    const [ready, held] = splitUnfinished(carried + this.#textOf(event));
    const text = lineBreak + safeText(ready);
    this.#held = held;
    if (text !== '') this.#isMidLine = !text.endsWith('\n');
    return text;
  }

  #unchanged(event: OutputEvent, lineBreak: string): Buffer {
    this.#isMidLine = !event.text.endsWith('\n');
    return Buffer.concat([Buffer.from(lineBreak), bytesOf(event)]);
  }

  #textOf(event: SessionEvent): string {
    if (event.type === 'input') return `${event.text.trimEnd().replace(/^/gm, '> ')}\n`;
    if (event.type === 'reset') return '';
    if (event.type !== 'end') return event.text;
    const ending = describeEnd(event);
    return ending ? `[${ending}]\n` : '';
  }
}
