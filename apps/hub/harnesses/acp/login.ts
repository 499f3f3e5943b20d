import * as acp from '@agentclientprotocol/sdk';

export const AUTH_REQUIRED = -32000;

const SECRET = String.raw`(api[ _-]?key|\btoken\b|credential|login)`;
const REFUSED_LOGIN = new RegExp(
  [
    String.raw`\b401\b|unauthori[sz]ed|authenticat|invalid_grant`,
    String.raw`not (logged|signed) in|(?<!\S)/login\b|\b(log|sign) ?in again`,
    `${SECRET}.{0,30}(expired|revoked|invalid|not valid)`,
    `(expired|revoked|invalid|incorrect).{0,20}${SECRET}`,
  ].join('|'),
  'i',
);
/** The same words in other senses: a parser's or a model's tokens, a count, a place in a file. */
const LOOKALIKES = new RegExp(
  [
    String.raw`unexpected token.{0,80}not valid JSON|unexpected token|SyntaxError:[^\n]{0,40}token`,
    String.raw`\btoken (count|limit|budget|usage|length|id|at|in JSON)\b`,
    String.raw`\b(position|line|column|offset|index|port) 40[13]\b|\b40[13] ?(tokens|bytes|ms)\b|\d[.,:]40[13]\b`,
    String.raw`[\w./-]{1,200}\.([cm]?[jt]sx?|py|go|rs)\b(:\d+)*`,
  ].join('|'),
  'gi',
);
const FORBIDDEN = /\b403\b|forbidden/i;
const PROVIDER_TROUBLE = /\b(429|5\d\d)\b|rate[ _-]?limit|overloaded/i;

const LOGIN_HINT = '(Please run /login|Fix external API key)';
const API_ERROR = String.raw`API Error: 40[13]\b`;
const PROVIDERS_WORDS = String.raw`(\{.*\}|Unauthorized|Forbidden|Invalid (API key|x-api-key|bearer token|authentication credentials)|OAuth (access )?token has (expired|been revoked)(\. Please .*)?)`;
const REFUSAL_AS_REPLY = new RegExp(
  `^(${[
    String.raw`(Failed to authenticate[.:]|${LOGIN_HINT} ·) ${API_ERROR}.*`,
    String.raw`${API_ERROR}:?( ${PROVIDERS_WORDS})?\.?( (· )?${LOGIN_HINT})?`,
    String.raw`(${API_ERROR}|Invalid API key|Not logged in|OAuth token|Login expired)[^·\n]* · ${LOGIN_HINT}`,
  ].join('|')})\\.?$`,
);
const REFUSAL_START =
  /^\s*(API Error: 40[13]\b|Failed to authenticate|Invalid API key|Not logged in)/;

/** The protocol's own way to say so. */
export function needsLogin(error: unknown): boolean {
  return error instanceof acp.RequestError && error.code === AUTH_REQUIRED;
}

/** Most agents pass on the provider's words under a general code. */
export function soundsLikeLogin(text: string): boolean {
  return REFUSED_LOGIN.test(text.replace(LOOKALIKES, ' '));
}

/** A provider says this of a revoked key, but also of a model or a region that a key may not use. */
export function isForbidden(text: string): boolean {
  return FORBIDDEN.test(text.replace(LOOKALIKES, ' ')) && !PROVIDER_TROUBLE.test(text);
}

/** Claude Code's words for it, where they are the whole of an ordinary reply. */
export function isRefusalAsReply(reply: string): boolean {
  return REFUSAL_AS_REPLY.test(reply.trim());
}

/** It may be a refusal in other words, or a reply about one. */
export function startsLikeRefusal(reply: string): boolean {
  return REFUSAL_START.test(reply);
}

/**
 * Whether an agent that failed with these words should start again before its next prompt. It reads
 * its login only as it starts, and a provider may word a refusal in any way. A start that would cost
 * the conversation needs more than a doubt.
 */
export function callsForRestart(failure: string, keepsContext: boolean): boolean {
  const isRefusal = soundsLikeLogin(failure) || isForbidden(failure) || isRefusalAsReply(failure);
  return isRefusal || (keepsContext && !PROVIDER_TROUBLE.test(failure));
}
