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
/** Phrases that only look like login errors, such as a parser's or a model's tokens, a count or a line number. */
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

/** Whether this is ACP's standard error for a missing login. */
export function needsLogin(error: unknown): boolean {
  return error instanceof acp.RequestError && error.code === AUTH_REQUIRED;
}

/** Most agents pass on the provider's message under a generic error code, so the text has to be matched. */
export function soundsLikeLogin(text: string): boolean {
  return REFUSED_LOGIN.test(text.replace(LOOKALIKES, ' '));
}

/** Providers say "forbidden" for a revoked key, but also for a model or region that a key may not use. */
export function isForbidden(text: string): boolean {
  return FORBIDDEN.test(text.replace(LOOKALIKES, ' ')) && !PROVIDER_TROUBLE.test(text);
}

/** Claude Code can report a refused login as the whole text of an ordinary reply. */
export function isRefusalAsReply(reply: string): boolean {
  return REFUSAL_AS_REPLY.test(reply.trim());
}

/** Such a reply may be a refused login, or only an answer that talks about one. */
export function startsLikeRefusal(reply: string): boolean {
  return REFUSAL_START.test(reply);
}

/**
 * Whether to restart an agent after this failure. Agents read their login only at start-up, and providers word login
 * errors in many ways, so a restart is the safe choice. If it would lose the conversation, the failure must look like a
 * login error.
 */
export function shouldRestart(failure: string, keepsContext: boolean): boolean {
  const isRefusal = soundsLikeLogin(failure) || isForbidden(failure) || isRefusalAsReply(failure);
  return isRefusal || (keepsContext && !PROVIDER_TROUBLE.test(failure));
}
