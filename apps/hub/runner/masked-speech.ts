import type { SpeechType } from '#hub/harnesses/harness';
import type { KeyMasks } from '#hub/keys/masks';
import { MaskedWriter } from './masked-writer.ts';

const HALF_A_CHARACTER = /[\ud800-\udbff]$/;

export interface Passage {
  type: SpeechType;
  messageId: string | undefined;
}

/** Masks the keys in what an agent says and thinks, however it cuts that into pieces. */
export class MaskedSpeech {
  readonly #writer: MaskedWriter;
  #passage: Passage = { type: 'agentMessage', messageId: undefined };
  /** It cannot be made into bytes until its other half comes. */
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

  /** Comes before anything else takes its place in the turn. */
  flush(): void {
    this.#half = '';
    this.#writer.flush();
  }
}
