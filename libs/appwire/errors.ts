import type { JsonObject } from './protocol.ts';

export const WireCode = {
  parse: -32700,
  invalidRequest: -32600,
  methodNotFound: -32601,
  invalidParams: -32602,
  internal: -32603,
  conflict: -32013,
  unavailable: -32014,
} as const;

export interface WireErrorBody {
  code: number;
  message: string;
  data?: JsonObject;
}

/** An AppWire error, as a peer sent it or as it will be sent. */
export class WireError extends Error {
  readonly code: number;
  readonly data: JsonObject | undefined;

  constructor({ code, message, data }: WireErrorBody) {
    super(message);
    this.code = code;
    this.data = data;
  }

  /** The string that clients branch on. */
  get info(): unknown {
    return this.data?.evenerErrorInfo;
  }

  toJSON(): WireErrorBody {
    return { code: this.code, message: this.message, data: this.data };
  }
}

export function wireError(
  code: number,
  info: string,
  message: string,
  extra?: JsonObject,
): WireError {
  return new WireError({ code, message, data: { evenerErrorInfo: info, ...extra } });
}

/** Refuses a `turn/interrupt` whose `expectedTurnId` is not the running turn. */
export function turnHasEnded(clientMutationId: unknown): WireError {
  const message = 'the turn that this was meant for is not running; the one that is was left alone';
  return wireError(WireCode.conflict, 'conflict', message, {
    clientMutationId,
    mutationOutcome: 'notAccepted',
    retryDisposition: 'none',
  });
}

/** A call got no answer. If it was `sent`, it may have run. */
export class NoReply extends Error {
  constructor(
    readonly reason: 'closed' | 'timeout' | 'saturated',
    readonly sent: boolean,
    message: string,
  ) {
    super(message);
  }
}
