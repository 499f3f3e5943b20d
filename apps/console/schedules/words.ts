import type { FiringState, ScheduleAction, ScheduleKind, ScheduleView } from '#api/schedules';
import type { Need } from '#console/api/index.ts';
import type { Tone } from '#console/ui/index.ts';

const SHORT_ID_LENGTH = 8;

export const SCHEDULE_TONES: Record<ScheduleView['state'], Tone> = {
  active: 'success',
  paused: 'warning',
  done: 'neutral',
};

export const FIRING_TONES: Record<FiringState, Tone> = {
  running: 'accent',
  succeeded: 'success',
  failed: 'danger',
  unknown: 'warning',
  missed: 'warning',
  skipped: 'neutral',
};

export function needOf(kind: ScheduleKind): Need {
  if (kind === 'prompt') return 'sessions:write';
  return kind === 'push' ? 'credentials:write' : 'hosts:operate';
}

export function nameOf({ name, id }: ScheduleView): string {
  return name ?? `Schedule ${id.slice(0, SHORT_ID_LENGTH)}`;
}

export function describeAction({ prompt, push, rollout, restart }: ScheduleAction): string {
  if (rollout) return `Roll ${rollout.release} out to ${rollout.selector || 'every host'}`;
  if (restart) return `Restart the hub of ${restart.selector || 'every host'}`;
  if (prompt) return `On ${prompt.host ?? prompt.selector ?? 'the default host'}: ${prompt.text}`;
  const hosts = push?.hosts?.join(', ') ?? push?.selector ?? 'every host';
  return `Push ${push?.providers?.join(', ') ?? 'every key'} to ${hosts}`;
}

export function describeTiming({ cron, at = '', timeZone }: ScheduleView): string {
  if (cron) return cron;
  return new Date(at).toLocaleString(undefined, {
    dateStyle: 'medium',
    timeStyle: 'short',
    timeZone,
  });
}
