import { coalesce, pause } from '#async/repeat';
import { SessionTopic } from '#directory/session-watch';
import { Topic } from '#hosts/context';
import { ANNOUNCED_TOPIC } from '#navigation/navigation';
import type { Services } from './services.ts';

/** Changes that come sooner than this after a projection share the next. */
const BURST_MS = 100;

export interface NavigationUpdates {
  /** Finds any changes whose wake-up was missed. */
  tick(): Promise<void>;
  stopListening(): void;
}

/** On every replica, so that navigation follows a relabelled host even while no worker runs. */
export function startNavigationUpdates({
  wakeups,
  navigation,
  draining,
}: Services): NavigationUpdates {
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
  // The next tick meets the same failure, and reports it.
  const on = (topic: string, run: () => Promise<void>): (() => void) =>
    wakeups.on(topic, () => void run().catch(() => {}));
  const listeners = [
    on(SessionTopic.changed, catchUp),
    on(Topic.hosts, catchUpWithHosts),
    on(ANNOUNCED_TOPIC, navigation.announcer.poll),
  ];
  return { tick: catchUpWithHosts, stopListening: () => listeners.forEach((stop) => stop()) };
}
