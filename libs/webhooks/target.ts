import type { LookupAddress } from 'node:dns';
import { once } from 'node:events';
import { isIP } from 'node:net';
import { DroverError, invalidRequest } from '#api/error';
import { fieldError } from '#api/field-errors';
import { addressRule } from './addresses.ts';
import { Resolver } from './resolver.ts';

const CHECK_TIMEOUT_MS = 2_000;
const MAX_URL_CHARS = 2048;

/** Decides where webhooks may go. */
export class TargetGuard {
  readonly #refusedKind: (address: string) => string | undefined;
  readonly #resolver: Resolver;

  constructor(allowed: readonly string[], resolver: Resolver = new Resolver()) {
    this.#refusedKind = addressRule(allowed);
    this.#resolver = resolver;
  }

  /** The only addresses that may be dialled for this URL, now. There is at least one. */
  async addressesOf(url: URL, signal: AbortSignal): Promise<LookupAddress[]> {
    const name = url.hostname.replace(/^\[|\]$/g, '');
    const family = isIP(name);
    const found = family
      ? [{ address: name, family }]
      : await Promise.race([
          this.#resolver.resolve(name),
          once(signal, 'abort').then(() => Promise.reject(signal.reason)),
        ]);
    const open = found.filter(({ address }) => !this.#refusedKind(address));
    if (open.length > 0) return open;
    const kind = this.#refusedKind(found[0]?.address ?? '');
    throw invalidRequest(
      `${name} ${family ? 'is' : 'resolves to'} a ${kind} address, to which Drover sends no webhook.`,
      'Use a public address, or add its range to DROVER_WEBHOOK_ALLOW on every replica.',
    );
  }

  /** Returns the URL to store. A name that does not resolve yet is accepted, because every attempt checks again. */
  async check(text: string): Promise<string> {
    const url = URL.canParse(text) ? new URL(text) : undefined;
    if (url?.protocol !== 'https:' && url?.protocol !== 'http:') {
      throw fieldError(
        'url',
        'url is not an http or https URL.',
        'Write it like https://host/path.',
      );
    }
    if (url.username || url.password) {
      const next = "Leave them out, and have the receiver check the webhook's signature.";
      throw fieldError('url', 'url holds a user name or a password.', next);
    }
    if (url.href.length > MAX_URL_CHARS) {
      throw fieldError('url', `url is over ${MAX_URL_CHARS} characters once it is encoded.`);
    }
    await this.addressesOf(url, AbortSignal.timeout(CHECK_TIMEOUT_MS)).catch((error: unknown) => {
      if (error instanceof DroverError) throw error;
    });
    return url.href;
  }
}
