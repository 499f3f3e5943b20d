import * as acp from '@agentclientprotocol/sdk';

export const AUTH_REQUIRED = -32000;

const SECRET = String.raw`(api[ _-]?key|\btoken\b|credential|login)`;
const REFUSED_LOGIN = new RegExp(
  [
    String.raw`\b401\b|unauthori[sz]ed|authenticat|invalid_grant`,
    String.raw`not (logged|signed) in|/login\b|\b(log|sign) ?in again`,
    `${SECRET}.{0,30}(expired|revoked|invalid|not valid)`,
    `(expired|revoked|invalid|incorrect).{0,20}${SECRET}`,
  ].join('|'),
  'i',
);
const PROVIDER_TROUBLE = /\b(429|5\d\d)\b|rate[ _-]?limit|overloaded/i;
const REFUSAL_AS_REPLY =
  /^\s*(API Error: 40[13]\b|Failed to authenticate|Invalid API key|Not logged in)/;

/** The protocol's own way to say so. */
export function needsLogin(error: unknown): boolean {
  return error instanceof acp.RequestError && error.code === AUTH_REQUIRED;
}

/** Most agents pass on the provider's words under a general code. */
export function soundsLikeLogin(text: string): boolean {
  return REFUSED_LOGIN.test(text);
}

/** Claude Code's words for it, where they come as an ordinary reply. */
export function isRefusalAsReply(reply: string): boolean {
  return REFUSAL_AS_REPLY.test(reply);
}

/**
 * Whether an agent that failed with these words should start again before its next prompt. It reads
 * its login only as it starts, and a provider may word a refusal in any way. A start that would cost
 * the conversation needs more than a doubt.
 */
export function callsForRestart(failure: string, keepsContext: boolean): boolean {
  return soundsLikeLogin(failure) || (keepsContext && !PROVIDER_TROUBLE.test(failure));
}
