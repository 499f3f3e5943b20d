import type { SpeechType } from '#hub/harnesses/harness';
import type { KeyMasks } from '#hub/keys/masks';
import { MaskedWriter } from './masked-writer.ts';

const HALF_A_CHARACTER = /[\ud800-\udbff]$/;

export interface Passage {
  type: SpeechType;
  messageId: string | undefined;
}

/** Masks keys in an agent's messages and thoughts, even when a key is split across chunks. */
export class MaskedSpeech {
  readonly #writer: MaskedWriter;
  #passage: Passage = { type: 'agentMessage', messageId: undefined };
  /** The first half of a surrogate pair, which cannot be encoded until the second half arrives. */
  #half = '';

  constructor(masks: KeyMasks, pass: (passage: Passage, text: string) => void) {
    this.#writer = new MaskedWriter(masks, (bytes) => pass(this.#passage, bytes.toString()));
  }

  say({ type, messageId }: Passage, text: string): void {
    if (text === '') return;
    const last = this.#passage;
    if (type !== last.type || (messageId && messageId !== last.messageId)) {
      this.flush();
      this.#passage = { type, messageId };
    }
    const all = this.#half + text;
    const whole = all.replace(HALF_A_CHARACTER, '');
    this.#half = all.slice(whole.length);
    this.#writer.write(Buffer.from(whole));
  }

  /** Call this before adding anything else to the turn, to keep the order. */
  flush(): void {
    this.#half = '';
    this.#writer.flush();
  }
}
