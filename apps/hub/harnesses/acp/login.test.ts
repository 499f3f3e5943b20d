import { expect, test } from 'vitest';
import { shouldRestart, isRefusalAsReply } from './login.ts';

test.for([
  [true, '-32603 401 status code (no body)'],
  [true, 'Invalid token'],
  [true, 'Your access token is not valid'],
  [true, 'Please run /login'],
  [true, '403 Forbidden'],
  [true, `401 Unexpected token '<', "<html>"... is not valid JSON`],
  [false, `Unexpected token '<', "<!DOCTYPE "... is not valid JSON`],
  [false, 'SyntaxError: Invalid or unexpected token'],
  [false, 'Unterminated string in JSON at position 401 (line 1 column 403)'],
  [false, 'invalid_request: the token limit is 400, and the prompt has 401 tokens'],
  [false, 'ENOENT: no such file src/authenticate.ts:401'],
  [false, '403 Rate limit exceeded'],
] as const)('a restart is worth the context (%s) after: %s', ([isWorthIt, failure]) => {
  expect(shouldRestart(failure, false)).toBe(isWorthIt);
});

test.for([
  [true, 'API Error: 401 {"type":"authentication_error"} Please run /login'],
  [true, 'API Error: 403 Forbidden\n'],
  [true, 'Failed to authenticate. API Error: 401 The session has ended.'],
  [true, 'Invalid API key · Fix external API key'],
  [true, 'Not logged in · Please run /login'],
  [false, 'API Error: 401 Unauthorized means that the key is wrong.'],
  [false, 'API Error: 401 {"type":"authentication_error"}\n\nThat is what your server sends.'],
  [false, 'The log says API Error: 401 · Please run /login'],
  [false, 'Failed to authenticate with the database, so I used the fixture.'],
  [false, 'Not logged in users are sent to /login'],
] as const)('a reply is a refusal (%s): %s', ([isRefusal, reply]) => {
  expect(isRefusalAsReply(reply)).toBe(isRefusal);
});
