import { Connection } from '#console/appwire/connection.ts';
import { type Prompt, Outbox } from '#console/appwire/outbox.ts';
import { Store } from '#console/appwire/store.ts';

export const NO_PROMPT: Prompt = { text: '', images: [] };
export const connection = new Connection();

class Draft extends Store<Prompt> {
  change(fields: Partial<Prompt>): void {
    this.set({ ...this.get(), ...fields });
  }
}

/** A session's draft and outbox: what a person has written and the host has not yet accepted. */
export interface PendingInput {
  draft: Draft;
  outbox: Outbox;
}

const pendingInputs = new Map<string, PendingInput>();

export function isBlank({ text, images }: Prompt): boolean {
  return text.trim() === '' && images.length === 0;
}

function isClear({ draft, outbox }: PendingInput): boolean {
  return isBlank(draft.get()) && outbox.get().length === 0;
}

/** Kept after its page is closed, for as long as it holds anything. */
export function pendingInputFor(tokenId: string | undefined, ref: string): PendingInput {
  const key = `${tokenId} ${ref}`;
  for (const [other, pendingInput] of pendingInputs)
    if (other !== key && isClear(pendingInput)) pendingInputs.delete(other);
  const pendingInput = pendingInputs.get(key) ?? {
    draft: new Draft(NO_PROMPT),
    outbox: new Outbox(connection),
  };
  pendingInputs.set(key, pendingInput);
  return pendingInput;
}

addEventListener('beforeunload', (event) => {
  if (![...pendingInputs.values()].every(isClear)) event.preventDefault();
});
