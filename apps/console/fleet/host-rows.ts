import type { HostDrift } from '#api/drift';
import type { HostView } from '#api/hosts';
import type { SessionCounts } from '#api/inbox';

export interface HostRow extends HostView {
  drift?: HostDrift;
  sessions?: SessionCounts['hosts'][number];
}

export function hostPath(name: string, tab = ''): string {
  return `/hosts/${encodeURIComponent(name)}${tab && `/${tab}`}`;
}

export function isDrifted({ drift }: HostRow): boolean {
  return drift !== undefined && drift.differences.length > 0;
}

export function isWaiting({ sessions }: HostRow): boolean {
  return sessions !== undefined && sessions.needsYou > 0;
}

/** Why Drover cannot use this host until a person acts. */
export function faultOf({ state, openRemnantId, lastAttachError }: HostView): string | undefined {
  if (openRemnantId) return 'An edit or a removal has not been confirmed.';
  if (state === 'offline' || state === 'blocked') return lastAttachError ?? `It is ${state}.`;
  return state === 'new' ? lastAttachError : undefined;
}

/** Hosts are sorted by the first of these that applies. */
const ORDER: ((row: HostRow) => boolean)[] = [
  (row) => row.state === 'blocked' || row.openRemnantId !== undefined,
  (row) => faultOf(row) !== undefined,
  isWaiting,
  isDrifted,
  (row) => row.state === 'new',
  (row) => row.state === 'online',
  () => true,
];

const byName = new Intl.Collator('en', { numeric: true }).compare;

/** Whatever needs a person comes first. */
export function joinRows(
  hosts: readonly HostView[],
  drifts: readonly HostDrift[] = [],
  counts: SessionCounts['hosts'] = [],
): HostRow[] {
  const driftOf = new Map(drifts.map((drift) => [drift.host, drift]));
  const sessionsOf = new Map(counts.map((count) => [count.host, count]));
  return hosts
    .map((host) => ({
      ...host,
      drift: driftOf.get(host.name),
      sessions: sessionsOf.get(host.name),
    }))
    .map((row) => ({ row, rank: ORDER.findIndex((applies) => applies(row)) }))
    .sort((a, b) => a.rank - b.rank || byName(a.row.name, b.row.name))
    .map(({ row }) => row);
}

/** Every word must match: `key=value` a label, `release:V` a release, any other a part of the row. */
export function matchesSearch(row: HostView, search: string): boolean {
  const labels = Object.entries(row.labels).map((pair) => pair.join('=').toLowerCase());
  const text = [row.name, row.address, row.hubVersion, row.os, row.arch, ...labels]
    .join(' ')
    .toLowerCase();
  return search
    .toLowerCase()
    .split(/[\s,]+/)
    .every((word) => {
      if (word === `release:${row.hubVersion?.toLowerCase()}`) return true;
      return /=./.test(word) ? labels.includes(word) : text.includes(word);
    });
}
