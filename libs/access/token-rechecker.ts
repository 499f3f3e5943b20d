import { sql } from 'kysely';
import type { Actor } from '#api/actor';
import { DroverError } from '#api/error';
import type { Db } from '#store/database';
import { fromNow, NOW } from '#store/values';
import { activeShares, shareEnded } from './share-secrets.ts';
import { signedInBrowsers, signedOut } from './sign-ins.ts';
import { IS_IN_OVERLAP, IS_LIVE_TOKEN, unauthenticated, USE_RESOLUTION_MS } from './tokens.ts';

interface Holder extends Pick<Actor, 'token' | 'share' | 'browserId'> {
  readonly end: (reason: DroverError) => void;
}

/** Keeps checking the secrets of sockets and streams, which are authenticated only as they open. */
export class TokenRechecker {
  readonly #db: Db;
  readonly #holders = new Set<Holder>();
  readonly #silence: NodeJS.Timeout;

  /** Every watched connection is ended if Postgres does not answer for `silenceMs`. */
  constructor(db: Db, silenceMs: number) {
    this.#db = db;
    const unverified = new DroverError(
      'store_unavailable',
      'Postgres is not answering, so this token cannot be checked.',
      'Connect again.',
    );
    this.#silence = setInterval(() => this.#end([...this.#holders], unverified), silenceMs).unref();
  }

  /** Calls `end` once if the actor's token, link or sign-in ends. Returns the function that stops watching. */
  watch({ token, share, browserId }: Actor, end: Holder['end']): () => void {
    if (!token && !share) return () => {};
    const holder = { token, share, browserId, end };
    this.#holders.add(holder);
    return () => this.#holders.delete(holder);
  }

  async check(): Promise<void> {
    const holders = [...this.#holders];
    const ids = [...new Set(holders.flatMap(({ token }) => token?.id ?? []))];
    const shareIds = [...new Set(holders.flatMap(({ share }) => share?.id ?? []))];
    const valid = ids.length > 0 ? await this.#validSecrets(ids) : new Set();
    const active = new Set(shareIds.length > 0 ? await activeShares(this.#db, shareIds) : []);
    const browserIds = [...new Set(holders.flatMap(({ browserId }) => browserId ?? []))];
    const signedIn = new Set(
      browserIds.length > 0 ? await signedInBrowsers(this.#db, browserIds) : [],
    );
    this.#silence.refresh();
    const ended = holders.filter(
      ({ token }) => token && !valid.has(`${token.id} ${token.generation}`),
    );
    this.#end(ended, unauthenticated('This token was revoked or replaced, or has expired.'));
    const unshared = holders.filter(({ share }) => share && !active.has(share.id));
    this.#end(unshared, shareEnded('has ended'));
    const gone = holders.filter(({ browserId }) => browserId && !signedIn.has(browserId));
    this.#end(gone, signedOut());
  }

  close(): void {
    clearInterval(this.#silence);
  }

  async #validSecrets(ids: string[]): Promise<Set<string>> {
    const { rows } = await sql<{ id: string; generation: number; old: number | null }>`
      with used as (
        update tokens set last_used_at = ${NOW} where id in (
          select id from tokens where id = any(${ids}) and ${IS_LIVE_TOKEN}
          and last_used_at < ${fromNow(-USE_RESOLUTION_MS)} for no key update skip locked))
      select id, generation, case when ${IS_IN_OVERLAP} then old_generation end as old
      from tokens where id = any(${ids}) and ${IS_LIVE_TOKEN}`.execute(this.#db);
    return new Set(rows.flatMap((row) => [`${row.id} ${row.generation}`, `${row.id} ${row.old}`]));
  }

  #end(holders: Holder[], reason: DroverError): void {
    for (const holder of holders) if (this.#holders.delete(holder)) holder.end(reason);
  }
}
