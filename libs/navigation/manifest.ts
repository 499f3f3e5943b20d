import type { Selectable } from 'kysely';
import type { Manifest } from '#api/navigation';
import { LOCAL_SOURCE } from '#appwire/protocol';
import type { Database } from '#store/schema';

export type KnownHost = Omit<Selectable<Database['navigation_hosts']>, 'incarnation_id'>;

/** A client refuses a manifest with more, counting `local`. */
const MAX_SOURCES = 64;
/** Clients assume this source. Calls aimed at it go to the default host. */
const LOCAL = { id: LOCAL_SOURCE, label: 'default host', kind: 'local', online: true };

export function emptyManifest(): Manifest {
  const none = (): { count: number } => ({ count: 0 });
  return {
    sources: [LOCAL],
    attentionSummary: { needsYou: 0, error: 0, working: 0 },
    sections: { live: none(), needs_you: none(), pin_sections: none() },
    catalogs: { projects: none(), archived_projects: none(), test_runs: none() },
  };
}

/** Uses yes-or-no tests, not counts, so that the choice of hosts does not change with every turn. */
function relevance({ online, live, needs_you, errors }: KnownHost): number {
  return Number(online) + Number(live > 0) + Number(needs_you + errors > 0);
}

/** Fills in what follows from the view's hosts, which come sorted by name. */
export function withHosts(manifest: Manifest, hosts: KnownHost[]): Manifest {
  const total = (field: 'live' | 'working' | 'needs_you' | 'errors'): number =>
    hosts.reduce((sum, host) => sum + host[field], 0);
  const ranked = hosts.toSorted((a, b) => relevance(b) - relevance(a));
  const chosen = new Set(ranked.slice(0, MAX_SOURCES - 1));
  const sources = hosts
    .filter((host) => chosen.has(host))
    .map(({ name, online }) => ({ id: name, label: name, kind: 'appwire', online }));
  const [needsYou, error] = [total('needs_you'), total('errors')];
  return {
    ...manifest,
    sources: [LOCAL, ...sources],
    attentionSummary: { needsYou, error, working: total('working') },
    sections: {
      ...manifest.sections,
      live: { count: total('live') },
      needs_you: { count: needsYou + error },
    },
  };
}
