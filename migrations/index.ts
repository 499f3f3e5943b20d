import type { Kysely } from 'kysely';
import { up as initial } from './0001-initial.ts';
import { up as sshAccess } from './0002-ssh-access.ts';
import { up as tokenRights } from './0003-token-rights.ts';
import { up as eventsAndWebhooks } from './0004-events-and-webhooks.ts';
import { up as upkeep } from './0005-upkeep.ts';
import { up as retryPins } from './0006-retry-pins.ts';
import { up as navigation } from './0007-navigation.ts';
import { up as search } from './0008-search.ts';
import { up as usage } from './0009-usage.ts';
import { up as sharing } from './0010-sharing.ts';
import { up as cordons } from './0011-cordons.ts';
import { up as rollouts } from './0012-rollouts.ts';
import { up as schedules } from './0013-schedules.ts';
import { up as sessionAudit } from './0014-session-audit.ts';
import { up as retiredKeys } from './0015-retired-keys.ts';
import { up as openTurns } from './0016-open-turns.ts';
import { up as keyCleanup } from './0017-key-cleanup.ts';
import { up as suspensions } from './0018-suspensions.ts';
import { up as shareEndsAndDismissals } from './0019-share-ends-and-dismissals.ts';
import { up as jobKeys } from './0020-job-keys.ts';
import { up as usageGaps } from './0021-usage-gaps.ts';
import { up as followUps } from './0022-follow-ups.ts';
import { up as clocksAndActors } from './0023-clocks-and-actors.ts';

/** In order. A released migration is never edited: add another. */
export const MIGRATIONS: Record<string, (db: Kysely<unknown>) => Promise<void>> = {
  '0001-initial': initial,
  '0002-ssh-access': sshAccess,
  '0003-token-rights': tokenRights,
  '0004-events-and-webhooks': eventsAndWebhooks,
  '0005-upkeep': upkeep,
  '0006-retry-pins': retryPins,
  '0007-navigation': navigation,
  '0008-search': search,
  '0009-usage': usage,
  '0010-sharing': sharing,
  '0011-cordons': cordons,
  '0012-rollouts': rollouts,
  '0013-schedules': schedules,
  '0014-session-audit': sessionAudit,
  '0015-retired-keys': retiredKeys,
  '0016-open-turns': openTurns,
  '0017-key-cleanup': keyCleanup,
  '0018-suspensions': suspensions,
  '0019-share-ends-and-dismissals': shareEndsAndDismissals,
  '0020-job-keys': jobKeys,
  '0021-usage-gaps': usageGaps,
  '0022-follow-ups': followUps,
  '0023-clocks-and-actors': clocksAndActors,
};

/**
 * Marks the schema as too new for older releases. A migration that drops or changes what they use
 * names the first migration of the oldest release that can still run after it.
 */
export const REQUIRES: Record<string, string> = {};
