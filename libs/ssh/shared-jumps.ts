import type { Session } from './login.ts';

export interface Borrowed {
  readonly session: Session;
  /** Call it once. The connection closes when its last borrower has. */
  release(): void;
}

interface Shared {
  readonly opening: Promise<Session>;
  borrowers: number;
}

/** This process's open connections to jump hosts. */
const shared = new Map<string, Shared>();

/** Everyone who gives the same `id` gets the same connection, for as long as it lasts. */
export async function borrowJump(id: string, open: () => Promise<Session>): Promise<Borrowed> {
  const known = shared.get(id);
  const entry = known ?? { opening: open(), borrowers: 0 };
  const forget = (): boolean => shared.get(id) === entry && shared.delete(id);
  if (!known) {
    shared.set(id, entry);
    entry.opening.then(({ closed }) => closed.then(forget), forget);
  }
  entry.borrowers += 1;
  const session = await entry.opening;
  return {
    session,
    release() {
      entry.borrowers -= 1;
      if (entry.borrowers > 0) return;
      forget();
      session.close();
    },
  };
}
