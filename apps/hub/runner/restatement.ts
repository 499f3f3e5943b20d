import { partAfterOverlap } from '#appwire/unseen';

const HALF_A_CHARACTER = /[\ud800-\udbff]$/;

export interface Restatement {
  /** What to store after the earlier bytes. */
  text: string;
  /** Present if `text` replaces the earlier output: how many of its bytes were already shown. */
  repeatedBytes?: number;
}

/** An agent gives a tool's whole output with every update, and no offset. This finds the change. */
export class RestatedOutput {
  #earlier = '';

  compare(given: string): Restatement {
    const earlier = this.#earlier;
    const current = given.replace(HALF_A_CHARACTER, '');
    // An update that leaves out some or all of the output does not erase it.
    if (earlier.startsWith(current)) return { text: '' };
    this.#earlier = current;
    if (current.startsWith(earlier)) return { text: current.slice(earlier.length) };
    const found = current.indexOf(earlier);
    // Some agents report only the last part of a long output.
    const added = found < 0 ? partAfterOverlap(earlier, current) : undefined;
    if (added !== undefined) return { text: added };
    const repeated = found < 0 ? sharedLines(earlier, current) : found + earlier.length;
    return { text: current, repeatedBytes: Buffer.byteLength(current.slice(0, repeated)) };
  }
}

/** The length of the whole lines that both texts begin with. */
function sharedLines(earlier: string, current: string): number {
  let length = 0;
  while (length < earlier.length && earlier[length] === current[length]) length++;
  return length === 0 ? 0 : current.lastIndexOf('\n', length - 1) + 1;
}
