import { type RawBuilder, sql } from 'kysely';
import type { Actor } from '#api/actor';
import { DroverError } from '#api/error';
import { coalesce } from '#async/repeat';
import type { Db } from '#store/database';
import { fromNow, NOW } from '#store/values';
import type { Timer } from '#work/worker';
import { activeShares, shareEnded } from './share-secrets.ts';
import { signedInBrowsers, signedOut } from './sign-ins.ts';
import { IS_IN_OVERLAP, IS_LIVE_TOKEN, unauthenticated, USE_RESOLUTION_MS } from './tokens.ts';

/** A token, share link or sign-in may have ended. */
export const TOKENS_TOPIC = 'tokens';

interface Holder extends Pick<Actor, 'token' | 'share' | 'browserId'> {
  readonly end: (reason: DroverError) => void;
}

type KeyOf = (holder: Holder) => string | undefined;

const tokenId: KeyOf = ({ token }) => token?.id;
const tokenKey: KeyOf = ({ token }) => token && `${token.id} ${token.generation}`;
const shareKey: KeyOf = ({ share }) => share?.id;
const browserKey: KeyOf = ({ browserId }) => browserId;

function keysOf(holders: Holder[], ...kinds: KeyOf[]): string[] {
  return [...new Set(kinds.flatMap((keyOf) => holders.flatMap((holder) => keyOf(holder) ?? [])))];
}

/** Selects the keys of the holders' secrets that no longer work. */
function endedSecrets(holders: Holder[]): RawBuilder<unknown> {
  return sql`select unnest(${keysOf(holders, tokenKey, shareKey, browserKey)}::text[]) as key
    except select id || ' ' || unnest(array[generation, case when ${IS_IN_OVERLAP} then old_generation end])
      from tokens where id = any(${keysOf(holders, tokenId)}) and ${IS_LIVE_TOKEN}
    except ${activeShares(keysOf(holders, shareKey))}
    except ${signedInBrowsers(keysOf(holders, browserKey))}`;
}

/** Selects the holders' tokens whose last use is due to be written. */
function unmarkedTokens(holders: Holder[]): RawBuilder<unknown> {
  return sql`select id from tokens where id = any(${keysOf(holders, tokenId)})
    and ${IS_LIVE_TOKEN} and last_used_at < ${fromNow(-USE_RESOLUTION_MS)}`;
}

/** Keeps checking the secrets of sockets and streams, which are authenticated only as they open. */
export class TokenRechecker {
  readonly #db: Db;
  readonly #holders = new Set<Holder>();
  readonly #silence: NodeJS.Timeout;

  readonly check: () => Promise<void> = coalesce(() => this.#check());
  readonly timer: Timer = {
    name: 'tokens',
    when: () => this.#needsCheck(),
    run: this.check,
    onSkipped: () => this.#silence.refresh(),
  };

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
    if (this.#holders.size === 0) this.#silence.refresh();
    const holder = { token, share, browserId, end };
    this.#holders.add(holder);
    return () => this.#holders.delete(holder);
  }

  close(): void {
    clearInterval(this.#silence);
  }

  async #check(): Promise<void> {
    const holders = [...this.#holders];
    if (holders.length === 0) return;
    const { rows } = await sql<{ key: string }>`
      with used as (update tokens set last_used_at = ${NOW}
        where id in (${unmarkedTokens(holders)} for no key update skip locked))
      ${endedSecrets(holders)}`.execute(this.#db);
    this.#silence.refresh();
    const ended = new Set<string | undefined>(rows.map(({ key }) => key));
    const lost = (keyOf: KeyOf): Holder[] => holders.filter((holder) => ended.has(keyOf(holder)));
    this.#end(
      lost(tokenKey),
      unauthenticated('This token was revoked or replaced, or has expired.'),
    );
    this.#end(lost(shareKey), shareEnded('has ended'));
    this.#end(lost(browserKey), signedOut());
  }

  #needsCheck(): RawBuilder<boolean> {
    const holders = [...this.#holders];
    if (holders.length === 0) return sql`false`;
    return sql`exists (${endedSecrets(holders)}) or exists (${unmarkedTokens(holders)})`;
  }

  #end(holders: Holder[], reason: DroverError): void {
    for (const holder of holders) if (this.#holders.delete(holder)) holder.end(reason);
  }
}
