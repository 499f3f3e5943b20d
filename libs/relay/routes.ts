import type { Scope } from '#api/actor';

export interface Route {
  readonly scope: Scope;
  /** The bridge that carries it. A hub runs one connection's mutations in turn. */
  readonly lane: 'calls' | 'slow';
  /** The host deduplicates it by `clientMutationId`, so the client may retry after a lost reply. */
  readonly retrySafe?: true;
  /** A hub subscribes the caller. */
  readonly subscribes?: true;
  /** The session's row in the directory is out of date afterwards. */
  readonly changesRow?: true;
  readonly timeoutMs?: number;
}

const scope = 'sessions:write';
const launching = {
  scope,
  lane: 'slow',
  subscribes: true,
  changesRow: true,
  timeoutMs: 600_000,
} as const;

/** The methods that go to a session's host. */
export const SESSION_ROUTES: ReadonlyMap<string, Route> = new Map<string, Route>([
  ['thread/read', { scope: 'read', lane: 'calls' }],
  ['thread/turns/list', { scope: 'read', lane: 'calls' }],
  ['thread/start', launching],
  ['thread/resume', launching],
  ['thread/shutdown', { scope, lane: 'slow', changesRow: true }],
  ['evener/thread/name/set', { scope, lane: 'calls', changesRow: true }],
  ['turn/start', { scope, lane: 'calls', retrySafe: true, subscribes: true }],
  ['turn/interrupt', { scope, lane: 'calls', retrySafe: true }],
]);
