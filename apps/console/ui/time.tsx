import { type ReactNode, useSyncExternalStore } from 'react';
import { formatDuration } from './format.ts';

const TICK_MS = 10_000;
const ABSOLUTE = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'long' });
const listeners = new Set<() => void>();
setInterval(() => listeners.forEach((listener) => listener()), TICK_MS);

function onTick(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

function relative(date: Date): string {
  const ageSec = (Date.now() - date.getTime()) / 1000;
  if (ageSec <= -60) return `in ${formatDuration(-ageSec)}`;
  if (ageSec < -5) return 'in under a minute';
  return ageSec < 60 ? 'just now' : `${formatDuration(ageSec)} ago`;
}

/** "3 min ago", kept current, with the exact time as its title. `at` is RFC 3339 or milliseconds. */
export function Time({ at }: { at: string | number | undefined }): ReactNode {
  const date = new Date(at ?? Number.NaN);
  const text = useSyncExternalStore(onTick, () => relative(date));
  if (Number.isNaN(date.getTime())) return <span className="muted">–</span>;
  return (
    <time dateTime={date.toISOString()} title={ABSOLUTE.format(date)}>
      {text}
    </time>
  );
}
