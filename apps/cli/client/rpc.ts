import { DroverError } from '#api/error';
import type { AppWireClient } from '#appwire/client';
import { NoReply, WireCode, WireError } from '#appwire/errors';
import { APPWIRE_VERSION } from '#appwire/protocol';
import { note } from '#cli/terminal/output';
import manifest from '#package' with { type: 'json' };
import { OUTAGE_MS, rideOut } from './ride-out.ts';
import { authorization, findTarget, ServerAway, type Target, tokenRefused } from './target.ts';

/** A host that is away from the start may well be switched off, so it gets less time. */
const FIRST_CONTACT_MS = 15_000;

function isPassing(error: unknown): boolean {
  if (!(error instanceof WireError)) return error instanceof ServerAway || error instanceof NoReply;
  return error.info === 'sessionUnavailable' || error.data?.retryDisposition === 'automatic';
}

/** A hub's refusals name no next step. Drover's own already do. */
function nextStep({ code, info, message }: WireError): string {
  if (message.includes('`drover ')) return '';
  if (info === 'sessionUnavailable') return '`drover host list` shows whether its host is online.';
  if (info === 'resourceNotFound') return '`drover session list` shows the sessions.';
  return code === WireCode.invalidParams ? 'Correct it and try again.' : '';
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
      return await (await this.#connect()).request<Result>(method, params, timeoutMs);
    } catch (error) {
      throw this.#translate(error);
    }
  }

  /** For a read, or a mutation that the host knows again by its `clientMutationId`. */
  call<Result>(method: string, params: object): Promise<Result> {
    return this.persist((client) => client.request<Result>(method, params));
  }

  /** Repeats `attempt` while the replica or the host is briefly away. */
  async persist<Result>(attempt: (client: AppWireClient) => Promise<Result>): Promise<Result> {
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
      const result = await rideOut(
        connectAndTry,
        (error) => this.#client !== undefined && isPassing(error),
        this.#hasSucceeded ? OUTAGE_MS : FIRST_CONTACT_MS,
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
    const { dialAppWire } = await import('#appwire/dial');
    const url = `${this.target.url.replace(/^http/, 'ws')}/rpc`;
    try {
      this.#client = await dialAppWire(url, authorization(this.target));
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      if (message.endsWith('response: 401')) throw tokenRefused(this.target);
      throw new ServerAway(this.target, code ?? message);
    }
    const protocol = process.env.DROVER_APPWIRE_VERSION || APPWIRE_VERSION;
    await this.#client.initialize({ name: 'drover', version: manifest.version }, protocol);
    return this.#client;
  }

  #translate(error: unknown): unknown {
    if (error instanceof NoReply) return new ServerAway(this.target, error.message, error.sent);
    if (!(error instanceof WireError)) return error;
    return new DroverError('action_unavailable', error.message, nextStep(error), error.data);
  }
}
