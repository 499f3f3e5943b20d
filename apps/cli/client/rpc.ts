import { DroverError, type ErrorCode, hasCode } from '#api/error';
import type { AppWireClient } from '#appwire/client';
import { NoReply, WireCode, WireError } from '#appwire/errors';
import { APPWIRE_VERSION } from '#appwire/protocol';
import { note } from '#cli/terminal/output';
import { ServerUnreachable, tooManyRequests } from '#client/errors';
import { OUTAGE_MS, retry } from '#client/retry';
import manifest from '#package' with { type: 'json' };
import { ADVICE, authorization, findTarget, type Target, tokenRefused } from './target.ts';

/** A host that is unreachable from the start may well be switched off, so it gets less time. */
const FIRST_CONTACT_MS = 15_000;

function isRetryable(error: unknown): boolean {
  if (!(error instanceof WireError))
    return error instanceof ServerUnreachable || error instanceof NoReply;
  return error.info === 'sessionUnavailable' || error.data?.retryDisposition === 'automatic';
}

/** A hub's refusals name no next step. Drover's own already do. */
function nextStep({ code, info, message }: WireError): string {
  if (message.includes('`drover ')) return '';
  if (info === 'sessionUnavailable') return '`drover host list` shows whether its host is online.';
  if (info === 'resourceNotFound') return '`drover session list` shows the sessions.';
  return code === WireCode.invalidParams ? 'Correct it and try again.' : '';
}

function codeOf({ info, data }: WireError): ErrorCode {
  if (typeof data?.droverCode === 'string') return data.droverCode as ErrorCode;
  if (info === 'mutationOutcomeUnknown') return 'outcome_unknown';
  return info === 'resourceNotFound' ? 'not_found' : 'action_unavailable';
}

/** Drover refuses these before it acts, so any call may be sent again. */
function isRateLimited(error: unknown): boolean {
  if (error instanceof WireError) return error.data?.droverCode === 'too_many_requests';
  return hasCode(error, 'too_many_requests');
}

/** Calls `/rpc`, over a connection that is opened when needed and again when lost. */
export class Rpc {
  #client: AppWireClient | undefined;
  #hasSucceeded = false;
  readonly onGap = note;

  constructor(readonly target: Target) {}

  static async connect(): Promise<Rpc> {
    return new Rpc(await findTarget());
  }

  [Symbol.dispose](): void {
    this.#client?.close();
  }

  /** For a call that might act twice if it were sent twice. */
  async callOnce<Result>(method: string, params: object, timeoutMs?: number): Promise<Result> {
    try {
      return await retry(
        async () => (await this.#connect()).request<Result>(method, params, timeoutMs),
        isRateLimited,
        { onDelay: note },
      );
    } catch (error) {
      throw this.#translate(error);
    }
  }

  /** For a read, or a mutation that the host deduplicates by its `clientMutationId`. */
  call<Result>(method: string, params: object): Promise<Result> {
    return this.withRetries((client) => client.request<Result>(method, params));
  }

  /** Repeats `attempt` while the replica or the host is briefly away. */
  async withRetries<Result>(attempt: (client: AppWireClient) => Promise<Result>): Promise<Result> {
    const connectAndTry = async (): Promise<Result> => {
      try {
        return await attempt(await this.#connect());
      } catch (error) {
        // A replica that has gone silent is not asked again on the same socket.
        if (error instanceof NoReply) this.#client?.close();
        throw error;
      }
    };
    try {
      const result = await retry(
        () => retry(connectAndTry, isRateLimited, { onDelay: note }),
        (error) => this.#client !== undefined && isRetryable(error),
        { forMs: this.#hasSucceeded ? OUTAGE_MS : FIRST_CONTACT_MS, onDelay: note },
      );
      this.#hasSucceeded = true;
      return result;
    } catch (error) {
      throw this.#translate(error);
    }
  }

  async #connect(): Promise<AppWireClient> {
    if (this.#client?.isOpen) return this.#client;
    // Loading ws would slow every command that has no use for it.
    const { dialAppWire, UpgradeRefused } = await import('#appwire/dial');
    const url = `${this.target.url.replace(/^http/, 'ws')}/rpc`;
    try {
      this.#client = await dialAppWire(url, authorization(this.target));
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      const response = error instanceof UpgradeRefused ? error.response : undefined;
      if (response?.statusCode === 401) throw tokenRefused(this.target);
      if (response?.statusCode === 429)
        throw tooManyRequests(this.target, response.headers['retry-after']);
      throw this.#unreachable(code ?? message);
    }
    const protocol = process.env.DROVER_APPWIRE_VERSION || APPWIRE_VERSION;
    await this.#client.initialize({ name: 'drover', version: manifest.version }, protocol);
    return this.#client;
  }

  #unreachable(cause: string, mayHaveActed?: boolean): ServerUnreachable {
    return new ServerUnreachable({ ...this.target, advice: ADVICE }, cause, mayHaveActed);
  }

  #translate(error: unknown): unknown {
    if (error instanceof NoReply) return this.#unreachable(error.message, error.sent);
    if (!(error instanceof WireError)) return error;
    return new DroverError(codeOf(error), error.message, nextStep(error), error.data);
  }
}
