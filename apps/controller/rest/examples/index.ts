import type { Problem } from '#api/common';
import { CREDENTIALS, TOKENS } from './access.ts';
import { DEPLOYS, RELEASES } from './deploys.ts';
import { EVENTS, WEBHOOKS } from './events.ts';
import { type Examples, OPERATION_ID, REQUEST_ID } from './example.ts';
import { HEALTH, HOSTS, REMNANTS, SSH } from './hosts.ts';
import { SCHEDULES } from './schedules.ts';
import { ROLLOUTS } from './rollouts.ts';
import { INVENTORY } from './inventory.ts';
import { SESSIONS } from './sessions.ts';
import { SHARES } from './shares.ts';
import { SEARCH, USAGE } from './usage.ts';

/** Every route's example, under the heading that it has at `/docs`. */
export const EXAMPLES_BY_TAG: Record<string, Examples> = {
  Hosts: HOSTS,
  Inventory: INVENTORY,
  Deploys: DEPLOYS,
  Rollouts: ROLLOUTS,
  Releases: RELEASES,
  Sessions: SESSIONS,
  Sharing: SHARES,
  Schedules: SCHEDULES,
  Credentials: CREDENTIALS,
  Search: SEARCH,
  Usage: USAGE,
  Tokens: TOKENS,
  Events: EVENTS,
  Webhooks: WEBHOOKS,
  SSH,
  Remnants: REMNANTS,
  Health: HEALTH,
};

export const PROBLEM_EXAMPLE: Problem = {
  type: 'about:blank',
  title: 'Conflict',
  status: 409,
  code: 'host_busy_operation',
  detail: 'build is busy with operation 7.',
  next: 'Wait for it with `drover operation show 7 --follow`, or cancel it.',
  data: { operationId: OPERATION_ID },
  requestId: REQUEST_ID,
};
