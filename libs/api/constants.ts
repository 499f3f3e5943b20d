// Values that the CLI needs at start-up. They are kept apart from the schemas, so that it need not load TypeBox.

export const MAX_INVENTORY_BYTES = 8 * 1024 * 1024;
/** What a plan shows for a login that has no key of its own. */
export const FLEET_KEY = "Drover's own";

export const ROLLOUT_DEFAULTS = {
  canary: 1,
  batch: '25%',
  maxFailures: 0,
  soakSec: 0,
  checkTimeoutSec: 10 * 60,
  drainTimeoutSec: 30 * 60,
} as const;
export const ROLLOUT_STATES = [
  'running',
  'paused',
  'stopping',
  'complete',
  'failed',
  'cancelled',
] as const;

export const SHARE_PREFIX = 'drs_';
/** In a path, this stands for the ref of the session that the caller's share secret opens. */
export const SHARED_REF = 'shared';
export const EXPORT_FORMATS = ['json', 'markdown'] as const;
