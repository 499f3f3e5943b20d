import { invalidRequest } from './error.ts';

const VERBS = {
  token: ['created', 'rotated', 'revoked', 'reinstated', 'taken_over'],
  share: ['created', 'revoked', 'reinstated'],
  preferences: ['changed'],
  host: [
    'added',
    'updated',
    'removed',
    'labelled',
    'cordoned',
    'uncordoned',
    'drained',
    'default_changed',
    'attached',
    'detached',
    'online',
    'offline',
    'key_pinned',
    'adopted',
    'planned',
    'targeted',
    'configured',
    'hub_started',
    'service_installed',
    'uninstalled',
  ],
  inventory: ['imported'],
  ssh_key: [
    'rotation_started',
    'upload_erased',
    'host_moved',
    'rotation_finished',
    'withdrawn',
    'left',
  ],
  remnant: ['opened', 'cleared', 'recovered'],
  release: ['added', 'removed', 'targeted'],
  operation: ['created', 'resumed', 'cancel_requested', 'finished'],
  rollout: [
    'started',
    'host_changed',
    'paused',
    'resumed',
    'cancel_requested',
    'retried',
    'finished',
  ],
  drift: ['detected', 'cleared'],
  credential: ['set', 'cleared', 'reinstated', 'pushed', 'revoke_requested', 'revoked'],
  webhook: ['created', 'updated', 'rotated', 'taken_over', 'pinged', 'redelivered', 'removed'],
  schedule: [
    'created',
    'paused',
    'resumed',
    'taken_over',
    'deleted',
    'fired',
    'finished',
    'missed',
    'skipped',
  ],
  session: [
    'started',
    'forked',
    'resumed',
    'prompted',
    'unqueued',
    'approved',
    'denied',
    'interrupted',
    'stopped',
    'cleared',
    'deleted',
    'changed',
    'file_read',
  ],
  inbox: ['approval', 'question', 'error', 'cleared'],
  mark: ['favorited', 'archived', 'pinned', 'section_renamed', 'section_deleted'],
  budget: ['set', 'removed', 'warning', 'exceeded'],
  installation: ['restored'],
  secret_key: ['rotated'],
} as const;

type Subject = keyof typeof VERBS;
export type EventType = { [S in Subject]: `${S}.${(typeof VERBS)[S][number]}` }[Subject];

export const EVENT_TYPES = Object.entries(VERBS).flatMap(([subject, verbs]) =>
  verbs.map((verb) => `${subject}.${verb}`),
) as readonly EventType[];

/** The types that `*`, `host.*` or `host.added` stands for. A typo is an error, or it would silently match nothing. */
export function typesMatching(pattern: string): EventType[] {
  const subject = pattern.split('.')[0] ?? '';
  const related = EVENT_TYPES.filter((type) => pattern === '*' || type.startsWith(`${subject}.`));
  const found = related.filter((type) => ['*', `${subject}.*`, type].includes(pattern));
  if (found.length > 0) return found;
  const choices =
    related.length > 0 ? [`${subject}.*`, ...related] : Object.keys(VERBS).map((it) => `${it}.*`);
  throw invalidRequest(
    `${JSON.stringify(pattern.slice(0, 80))} is not a type of event.`,
    `Use one of ${choices.join(', ')}.`,
  );
}
