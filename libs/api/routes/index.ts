import { CREDENTIAL_ROUTES } from './credentials.ts';
import { DEPLOY_ROUTES } from './deploys.ts';
import { EVENT_ROUTES } from './events.ts';
import { DOCTOR_ROUTES, HEALTH_ROUTES } from './health.ts';
import { HOST_ROUTES } from './hosts.ts';
import { INVENTORY_ROUTES } from './inventory.ts';
import { RELEASE_ROUTES } from './releases.ts';
import { REMNANT_ROUTES } from './remnants.ts';
import { ROLLOUT_ROUTES } from './rollouts.ts';
import { RPC_ROUTES } from './rpc.ts';
import { SCHEDULE_ROUTES } from './schedules.ts';
import { SEARCH_ROUTES } from './search.ts';
import { SESSION_ROUTES } from './sessions.ts';
import { SHARE_ROUTES } from './shares.ts';
import { SSH_ROUTES } from './ssh.ts';
import { TOKEN_ROUTES } from './tokens.ts';
import { USAGE_ROUTES } from './usage.ts';
import { WEBHOOK_ROUTES } from './webhooks.ts';

/** Every route, under the heading that it has at `/docs`. */
export const ROUTES_BY_TAG = {
  Hosts: HOST_ROUTES,
  Inventory: INVENTORY_ROUTES,
  Deploys: DEPLOY_ROUTES,
  Rollouts: ROLLOUT_ROUTES,
  Releases: RELEASE_ROUTES,
  Sessions: { ...SESSION_ROUTES, ...RPC_ROUTES },
  Sharing: SHARE_ROUTES,
  Schedules: SCHEDULE_ROUTES,
  Credentials: CREDENTIAL_ROUTES,
  Search: SEARCH_ROUTES,
  Usage: USAGE_ROUTES,
  Tokens: TOKEN_ROUTES,
  Events: EVENT_ROUTES,
  Webhooks: WEBHOOK_ROUTES,
  SSH: SSH_ROUTES,
  Remnants: REMNANT_ROUTES,
  Health: { ...HEALTH_ROUTES, ...DOCTOR_ROUTES },
};

type Merged<Tables> = (Tables extends unknown ? (table: Tables) => void : never) extends (
  all: infer All,
) => void
  ? All
  : never;

/** All of the tables as one. */
export type Routes = Merged<(typeof ROUTES_BY_TAG)[keyof typeof ROUTES_BY_TAG]>;

export const ROUTES = Object.assign({}, ...Object.values(ROUTES_BY_TAG)) as Routes;
