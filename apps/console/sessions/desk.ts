import { type Prompt, Outbox } from '#console/appwire/outbox.ts';
import { connectionFor } from '#console/appwire/socket.ts';
import { Store } from '#console/appwire/store.ts';

export const NO_PROMPT: Prompt = { text: '', images: [] };
export const connection = connectionFor();

class Draft extends Store<Prompt> {
  change(fields: Partial<Prompt>): void {
    this.set({ ...this.get(), ...fields });
  }
}

/** A session's draft and outbox: what a person has written and the host has not yet accepted. */
export interface Desk {
  draft: Draft;
  outbox: Outbox;
}

const desks = new Map<string, Desk>();

export function isBlank({ text, images }: Prompt): boolean {
  return text.trim() === '' && images.length === 0;
}

function isClear({ draft, outbox }: Desk): boolean {
  return isBlank(draft.get()) && outbox.get().length === 0;
}

/** Kept after its page is closed, for as long as it holds anything. */
export function deskFor(tokenId: string | undefined, ref: string): Desk {
  const key = `${tokenId} ${ref}`;
  for (const [other, desk] of desks) if (other !== key && isClear(desk)) desks.delete(other);
  const desk = desks.get(key) ?? { draft: new Draft(NO_PROMPT), outbox: new Outbox(connection) };
  desks.set(key, desk);
  return desk;
}

addEventListener('beforeunload', (event) => {
  if (![...desks.values()].every(isClear)) event.preventDefault();
});
