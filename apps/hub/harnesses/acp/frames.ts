import type { AnyMessage } from '@agentclientprotocol/sdk';
import { isObject } from '#appwire/protocol';
import { parseJson } from '#hub/host/files';

const FRAME_START = /\{\s*"(?:jsonrpc|id|method|params|result|error)"\s*:/g;
/** Limited because each false start can scan the rest of the line. */
const MAX_FALSE_STARTS = 16;
const MAX_REMEMBERED = 8;
const MAX_REMEMBERED_LENGTH = 64 * 1024;

interface FoundFrame {
  text: string;
  /** Other text came before it on the line, so it may be a frame quoted in a log message. */
  mayBeQuoted: boolean;
}

/**
 * Finds an agent's frames among whatever else it, a plugin or a wrapper prints. Window titles and progress dots have no
 * newline, so they share a line with the next frame.
 */
export class FrameFinder {
  readonly #sent: string[] = [];
  #last: FoundFrame | undefined;

  constructor(private readonly onNoise: (text: string) => void) {}

  /** Remembers what was sent to the agent, so that a logged copy is not mistaken for a frame from it. */
  noteSent(text: string): void {
    if (text.length > MAX_REMEMBERED_LENGTH) return;
    if (this.#sent.push(text) > MAX_REMEMBERED) this.#sent.shift();
  }

  *framesIn(line: string): Generator<AnyMessage> {
    const whole = line.trimStart().startsWith('{') ? parseJson(line) : undefined;
    if (whole === undefined) yield* this.#search(line);
    else if (!isFrame(whole)) this.onNoise(`${line}\n`);
    else if (!this.#isCopy({ text: line.trim(), mayBeQuoted: false })) yield whole;
  }

  *#search(line: string): Generator<AnyMessage> {
    let [done, falseStarts] = [0, 0];
    for (const { index: start } of line.matchAll(FRAME_START)) {
      if (start < done) continue;
      const text = line.slice(start, endOfObject(line, start));
      const message = parseJson(text);
      if (isFrame(message)) {
        const before = line.slice(done, start);
        this.onNoise(before);
        done = start + text.length;
        if (!this.#isCopy({ text, mayBeQuoted: /[ :=>\]]$/.test(before) })) yield message;
      } else if (++falseStarts >= MAX_FALSE_STARTS) break;
    }
    if (done === 0 || done < line.length) this.onNoise(`${line.slice(done)}\n`);
  }

  /** An agent that logs its frames prints the copy just before or just after the frame itself. */
  #isCopy(foundFrame: FoundFrame): boolean {
    const { text, mayBeQuoted } = foundFrame;
    if (mayBeQuoted && this.#sent.includes(text)) return true;
    const isCopy = this.#last?.text === text && this.#last.mayBeQuoted !== mayBeQuoted;
    this.#last = isCopy ? undefined : foundFrame;
    return isCopy;
  }
}

function isFrame(value: unknown): value is AnyMessage {
  return isObject(value) && 'jsonrpc' in value;
}

/** Just past the brace that closes the one at `start`, or `start` if none does. */
function endOfObject(line: string, start: number): number {
  let [depth, isInString] = [0, false];
  for (let at = start; at < line.length; at++) {
    const character = line[at];
    if (isInString && character === '\\') at++;
    else if (character === '"') isInString = !isInString;
    else if (!isInString && character === '{') depth++;
    else if (!isInString && character === '}' && --depth === 0) return at + 1;
  }
  return start;
}
