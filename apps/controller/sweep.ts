import { prunePairings } from '#access/pairing';
import { pruneSignIns } from '#access/sign-ins';
import { pruneTokens } from '#access/token-admin';
import { hasCode } from '#api/error';
import { pruneRollouts } from '#automation/rollouts/records';
import { pruneOwners } from '#directory/session-owners';
import { pruneSessions } from '#directory/session-table';
import { pruneEvents } from '#events/log';
import { pruneStarts } from '#fleet/admission';
import { pruneGates } from '#fleet/gate';
import { pruneReceipts } from '#fleet/receipts';
import { pruneRemnants } from '#fleet/remnants';
import { pruneReplicas } from '#fleet/replica';
import { pruneTombstones } from '#fleet/tombstones';
import { pruneMarks, pruneViews } from '#navigation/prune';
import { pruneClientSettings } from '#navigation/client-settings';
import { compactOperations } from '#operations/records';
import { pruneFiles } from '#operations/release-files';
import { pruneReleases } from '#operations/releases';
import { pruneShares } from '#sessions/shares';
import { pruneUsage } from '#usage/ledger';
import { pruneWebhooks } from '#webhooks/deliveries';
import type { Services } from './services.ts';

/** Deletes what is past its retention. One table's failure does not let the others grow. */
export async function sweep({
  fleet: { db, jobs },
  idempotency,
  settings,
  webhooks,
}: Services): Promise<void> {
  const { retention } = settings;
  const prunings = [
    () => jobs.prune(),
    () => idempotency.prune(),
    () => pruneGates(db),
    () => pruneStarts(db),
    () => pruneReplicas(db),
    () => pruneReceipts(db, retention.receiptDays),
    () => pruneRemnants(db, retention.remnantDays),
    () => pruneTombstones(db, retention.removedHostDays),
    () => compactOperations(db, retention.operationDays, retention.operationsPerHost),
    () => pruneRollouts(db, retention.rolloutDays),
    () => pruneReleases(db, retention.releaseDays),
    () => pruneFiles(db),
    () => pruneSessions(db, retention.sessionsPerHost),
    () => pruneOwners(db, retention.eventDays),
    () => pruneMarks(db, retention.markDays),
    () => pruneViews(db),
    () => pruneUsage(db, retention.usageDays),
    () => pruneWebhooks(webhooks),
    () => pruneEvents(db, retention.eventDays),
    () => pruneShares(db, retention.tokenDays),
    () => prunePairings(db),
    () => pruneSignIns(db),
    () => pruneTokens(db, retention.tokenDays),
    () => pruneClientSettings(db),
  ];
  const failures: unknown[] = [];
  for (const prune of prunings) {
    await prune().catch((error: unknown) => {
      if (hasCode(error, 'store_unavailable')) throw error;
      failures.push(error);
    });
  }
  if (failures.length > 0) throw failures[0];
}
