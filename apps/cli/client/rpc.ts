import { DroverError, type ErrorCode } from '#api/error';
import type { AppWireClient } from '#appwire/client';
import { NoReply, WireCode, WireError } from '#appwire/errors';
import { APPWIRE_VERSION } from '#appwire/protocol';
import { note } from '#cli/terminal/output';
import { ServerUnreachable, tooManyRequests } from '#client/errors';
import { Rpc as SharedRpc } from '#client/rpc';
import manifest from '#package' with { type: 'json' };
import { ADVICE, authorization, findTarget, type Target, tokenRefused } from './target.ts';

/** A host that is unreachable from the start may well be switched off, so it gets less time. */
const FIRST_CONTACT_MS = 15_000;

/** A hub's refusals name no next step. Drover's own already do. */
function nextStep({ code, info, data }: WireError): string {
  if (data?.droverCode !== undefined) return '';
  if (info === 'sessionUnavailable') return '`drover host list` shows whether its host is online.';
  if (info === 'resourceNotFound') return '`drover session list` shows the sessions.';
  return code === WireCode.invalidParams ? 'Correct it and try again.' : '';
}

function codeOf({ info, data }: WireError): ErrorCode {
  if (typeof data?.droverCode === 'string') return data.droverCode as ErrorCode;
  if (info === 'mutationOutcomeUnknown') return 'outcome_unknown';
  return info === 'resourceNotFound' ? 'not_found' : 'action_unavailable';
}

function unreachable(target: Target, cause: string, mayHaveActed?: boolean): ServerUnreachable {
  return new ServerUnreachable({ ...target, advice: ADVICE }, cause, mayHaveActed);
}

function translate(target: Target, error: unknown): unknown {
  if (error instanceof NoReply) return unreachable(target, error.message, error.sent);
  if (!(error instanceof WireError)) return error;
  return new DroverError(codeOf(error), error.message, nextStep(error), error.data);
}

/** Calls `/rpc` from the command line. */
export class Rpc extends SharedRpc {
  constructor(readonly target: Target) {
    super({
      forMs: FIRST_CONTACT_MS,
      onDelay: note,
      translate: (error) => translate(target, error),
    });
  }

  static async connect(): Promise<Rpc> {
    return new Rpc(await findTarget());
  }

  [Symbol.dispose](): void {
    this.close();
  }

  protected async open(): Promise<AppWireClient> {
    // Loading ws would slow every command that has no use for it.
    const { dialAppWire, UpgradeRefused } = await import('#appwire/dial');
    const { target } = this;
    const url = `${target.url.replace(/^http/, 'ws')}/rpc`;
    const client = await dialAppWire(url, authorization(target)).catch((error: unknown) => {
      const { code, message } = error as NodeJS.ErrnoException;
      const response = error instanceof UpgradeRefused ? error.response : undefined;
      if (response?.statusCode === 401) throw tokenRefused(target);
      if (response?.statusCode === 429)
        throw tooManyRequests(target, response.headers['retry-after']);
      throw unreachable(target, code ?? message);
    });
    const protocol = process.env.DROVER_APPWIRE_VERSION || APPWIRE_VERSION;
    try {
      await client.initialize({ name: 'drover', version: manifest.version }, protocol);
      return client;
    } catch (error) {
      client.close();
      throw error;
    }
  }
}
