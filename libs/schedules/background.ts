import type { FeatureWork } from '#work/feature';
import type { ScheduleServices } from './attempt.ts';
import { scheduleTimer } from './due.ts';
import { firingQueue } from './firing.ts';

export function scheduleWork(services: ScheduleServices): FeatureWork {
  return { queues: [firingQueue(services)], timers: [scheduleTimer(services)] };
}
