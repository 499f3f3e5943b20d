// Values that the examples of several routes share.
import type { Problem } from '#api/common';

export const EARLIER = '2026-03-02T09:14:58Z';
export const NOW = '2026-03-02T09:15:04Z';
export const TOKEN_ID = '6f1c2a7e-3b9d-4c55-8e0a-d41b7c9f2e63';
const REQUEST_ID = '0b5e7c1e-5f0a-4a57-9a0e-6d2f8f1c3b42';
export const OPERATION_ID = '00000000000000000007';
export const ON_HOST = { params: { name: 'build' } };
export const DIGEST = '5d1f0c8e7a3b49d2a6e8f41c07b95d3e2c6a18f0b7d4e9352a0c6f81d3b7e594';

export const PROBLEM: Problem = {
  type: 'about:blank',
  title: 'Conflict',
  status: 409,
  code: 'host_busy_operation',
  detail: 'build is busy with operation 7.',
  next: 'Wait for it with `drover operation show 7 --follow`, or cancel it.',
  data: { operationId: OPERATION_ID },
  requestId: REQUEST_ID,
};

export const HOST_KEY = 'SHA256:q3X0m1c9Vt6JH2pYw8sLrZ4eK7uNdB5fGaT0oCiE1xM';
export const ENTRY = { name: 'build', address: 'build.example.com', user: 'ci' };
export const SETUP = { roots: ['/srv/app'], labels: { env: 'dev' } };
export const ADDED = {
  ...ENTRY,
  ...SETUP,
  origin: 'hub.toml',
  generation: 1,
  incarnationId: 'c2d84f60-91ab-4e37-b5d2-7a0e3f6c1948',
  state: 'new',
  attached: false,
  midAttach: false,
  removed: false,
  isDefault: true,
  usesDroverKey: true,
};
export const KNOWN = { ...ADDED, hostKey: HOST_KEY, lastSeenAt: NOW };
export const REMOVED = { ...KNOWN, state: 'removed', removed: true, isDefault: false };
export const committed = (host: object): object => ({ outcome: 'committed', host });

export const EVENT = {
  id: '1042-9f2c41d7',
  type: 'operation.finished',
  timestamp: '2026-03-02T09:15:04.211Z',
  host: 'build',
  operationId: OPERATION_ID,
  actor: 'ci',
  tokenId: TOKEN_ID,
  requestId: REQUEST_ID,
  data: { state: 'complete', ok: true, message: 'build runs 1.5.0.' },
};
