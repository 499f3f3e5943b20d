import { expect, test } from 'vitest';
import { NoReply, WireCode, wireError } from '#appwire/errors';
import { DroverError, type ErrorCode, isRetryable, outcomeUnknown, toWireError } from './error.ts';
import { bothGiven, fieldError, nameFields } from './field-errors.ts';

const INVITED = { retryDisposition: 'automatic' };
const own = (code: string, data?: Record<string, unknown>) =>
  new DroverError(code as ErrorCode, 'It timed out.', 'Try again.', data);
const hubs = (info: string, data = {}) => wireError(WireCode.unavailable, info, 'try again', data);

test.each([
  ['a hub that is away', own('hub_unavailable'), true],
  ['a rate limit, over /rpc', toWireError(own('too_many_requests')), true],
  ['a lost reply that the host would know again', own('outcome_unknown', INVITED), true],
  ['a lost reply that it would not', outcomeUnknown('Lost.', 'Look.'), false],
  ['a stale cursor, which needs another call', own('cursor_invalidated', INVITED), false],
  ['a refused login, whatever its words', own('host_auth_failed'), false],
  ["a newer server's code", own('not_yet_invented'), false],
  ['no reply', new NoReply('closed', true, 'closed'), true],
  ["a hub's sessionUnavailable", hubs('sessionUnavailable'), true],
  ["a hub's invitation to retry", hubs('connectionBackpressure', INVITED), true],
  ["a hub's stale cursor", hubs('transcriptItemCursorStale', INVITED), false],
  ["a hub's refusal", hubs('actionUnavailable', { droverCode: { toString: 1 } }), false],
  ['a bug', new TypeError('timed out'), false],
])('whether to retry %s', (_name, error, expected) => {
  expect(isRetryable(error)).toBe(expected);
});

test('a door renames the first mention of each field, and /rpc is told of none', () => {
  const error = fieldError('jumps.0.name', 'jumps.0.name is not a name.');
  expect(nameFields(error, () => '$& Name')).toBe('$& Name is not a name.');
  const both = bothGiven('are', 'b');
  expect(nameFields(both, (field) => (field === 'are' ? 'A' : undefined))).toBe(
    'A and b are both given.',
  );
  expect(toWireError(both).data).toEqual({
    evenerErrorInfo: 'invalidParams',
    droverCode: 'invalid_request',
  });
});
