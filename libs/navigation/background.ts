import { coalesce, pause } from '#async/repeat';
import { SessionTopic } from '#directory/session-watch';
import { Topic } from '#hosts/context';
import type { Db } from '#store/database';
import type { FeatureWork } from '#work/feature';
import type { Presence } from '#work/presence';
import {
  CLIENT_SETTINGS_TOPIC,
  type ClientSettings,
  pruneClientSettings,
} from './client-settings.ts';
import { ANNOUNCED_TOPIC, type Navigation } from './navigation.ts';
import { needsProjection } from './projection.ts';
import { pruneMarks, pruneViews } from './prune.ts';

/** Changes that come sooner than this after a projection share the next. */
const BURST_MS = 100;
const RENEW_VIEWS_MS = 30_000;

/** On every replica, so that navigation follows a relabelled host even while no worker runs. */
export function navigationPresence(context: {
  navigation: Navigation;
  clientSettings: ClientSettings;
  draining: AbortController;
}): Presence {
  const { navigation, draining, clientSettings } = context;
  const { announcer } = navigation;
  const { revisions } = clientSettings;
  let hostsToo = false;
  const catchUp = coalesce(async () => {
    do {
      const options = { hostsToo };
      hostsToo = false;
      if (!(await navigation.catchUp(options))) break;
    } while (!draining.signal.aborted);
    await pause(BURST_MS, draining.signal);
  });
  const catchUpWithHosts = (): Promise<void> => {
    hostsToo = true;
    return catchUp();
  };
  return {
    wakeups: {
      [SessionTopic.changed]: catchUp,
      [Topic.hosts]: catchUpWithHosts,
      [ANNOUNCED_TOPIC]: announcer.poll,
      [CLIENT_SETTINGS_TOPIC]: revisions.refresh,
    },
    timers: [
      { name: 'navigation', when: needsProjection({ hostsToo: true }), run: catchUpWithHosts },
      { name: 'announcements', when: () => announcer.hasNews(), run: announcer.poll },
      { name: 'views', everyMs: RENEW_VIEWS_MS, run: () => announcer.renew() },
      { name: 'client settings', when: revisions.isStale, run: revisions.refresh },
    ],
  };
}

export function navigationWork(db: Db, markDays: number): FeatureWork {
  return {
    pruning: [() => pruneMarks(db, markDays), () => pruneViews(db), () => pruneClientSettings(db)],
  };
}
