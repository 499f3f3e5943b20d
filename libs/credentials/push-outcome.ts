import type { HostKeyReport, PushBody } from '#api/credentials';
import type { KeyResult } from './key-transfer.ts';

export const REVOKED_HERE =
  'the key was revoked on this host; set it again, or name the host and force the push';

function isAllSkipped(results: KeyResult[]): boolean {
  return results.every(({ action }) => action === 'skipped');
}

/** Skips are normal in a mixed fleet. They are a problem if every key, or a named key or host, was skipped. */
export function pushProblem(asked: PushBody, reports: HostKeyReport[]): string | undefined {
  if (reports.length === 0) return 'No host is attached, so nothing was pushed.';
  const results = reports.flatMap((report) => report.results);
  if (isAllSkipped(results)) return 'Every key was skipped, so nothing was pushed.';
  const providers = asked.providers ? new Set(results.map(({ instance }) => instance)) : [];
  for (const provider of providers) {
    const own = results.filter(({ instance }) => instance === provider);
    if (isAllSkipped(own)) return `No host took the key for ${provider}.`;
  }
  const unserved = asked.hosts && reports.find((report) => isAllSkipped(report.results));
  return unserved && `${unserved.host} took no key.`;
}
