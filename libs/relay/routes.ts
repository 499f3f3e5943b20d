import type { Scope } from '#api/actor';
import { family, FORWARDED_METHODS, type HubCall, hubCallOf } from '#connections/forward';

/** A call for one session, which goes to that session's host. */
export interface SessionRoute {
  readonly to: 'ref';
  readonly scope: Scope;
  /** A hub runs one connection's mutations one at a time, so a `slow` call has a bridge to itself. */
  readonly lane: 'reads' | 'files' | 'mutations' | 'slow';
  /** The host deduplicates it by `clientMutationId`, or it changes nothing. */
  readonly retrySafe: boolean;
  /** A hub subscribes the caller. */
  readonly subscribes?: true;
  /** It resumes a session that has exited, and is then slow. */
  readonly wakes?: true;
  /** What it does to the session table. */
  readonly rows?: 'changes' | 'deletes';
}

export type Route =
  | SessionRoute
  | ({ readonly to: 'default'; readonly retrySafe: boolean } & HubCall)
  | {
      readonly to: 'all';
      readonly scope: Scope;
      readonly lane: 'reads' | 'queries';
      readonly retrySafe: true;
    }
  | {
      readonly to: 'drover';
      readonly scope: Scope;
      readonly lane?: undefined;
      readonly retrySafe: boolean;
    };

const write = { to: 'ref', scope: 'sessions:write' } as const;
const read: SessionRoute = { to: 'ref', scope: 'read', lane: 'reads', retrySafe: true };
const setter: SessionRoute = { ...write, lane: 'mutations', retrySafe: false };
const mutation: SessionRoute = { ...write, lane: 'mutations', retrySafe: true };
const slow: SessionRoute = { ...write, lane: 'slow', retrySafe: false };

function like(route: SessionRoute, changes: Partial<SessionRoute>): SessionRoute {
  return { ...route, ...changes };
}

function drover(scope: Scope, retrySafe: boolean): Route {
  return { to: 'drover', scope, retrySafe };
}

function onDefaultHost(call: HubCall): Route {
  return { to: 'default', retrySafe: call.lane === 'queries', ...call };
}

const TABLE: [methods: readonly string[], route: Route][] = [
  [
    family('evener/', 'command/list settings/overview instance/modelGet'),
    onDefaultHost({ scope: 'read', lane: 'queries' }),
  ],
  [
    family('evener/instance/', 'setModelDisabled refreshModels modelEdit'),
    onDefaultHost({ scope: 'credentials:write', lane: 'settings' }),
  ],

  [family('thread/', 'read turns/list'), read],
  [['drover/approval/read'], read],
  [['drover/output/read', 'evener/files/search'], like(read, { lane: 'files' })],
  [family('evener/', 'tasks/list jobs/list jobs/output jobs/get subagentPreview'), read],
  [
    family(
      'evener/thread/',
      'transcripts/list activity/read delegates/list jobs/list watches/list',
    ),
    read,
  ],
  // A session's directory holds more than its transcript shows.
  [family('evener/session/', 'image document'), like(read, { ...write, lane: 'files' })],
  [family('thread/', 'start resume'), like(slow, { subscribes: true, rows: 'changes' })],
  [['thread/fork', 'thread/shutdown', 'evener/thread/forceStop'], like(slow, { rows: 'changes' })],
  [['thread/clear'], like(slow, { retrySafe: true, rows: 'changes' })],
  [['thread/compact/start', 'evener/jobs/stop'], slow],
  [['evener/daemon/retire'], like(slow, { rows: 'changes' })],
  [family('evener/', 'session/delete project/delete'), like(slow, { rows: 'deletes' })],
  [['turn/start'], like(mutation, { subscribes: true, wakes: true })],
  [['turn/queue'], like(mutation, { wakes: true })],
  [family('turn/', 'steer interrupt drainAsSteer promoteQueuedAsSteer cancelQueued'), mutation],
  [['notes/human/set', 'urls/remove'], mutation],
  [['evener/thread/name/set', 'thread/model/set'], like(setter, { rows: 'changes' })],
  [['thread/reasoning-effort/set', 'thread/vision-model/set', 'goal/set'], setter],
  [family('evener/', 'sandbox/escalation/resolve delegate/stop'), setter],

  [['evener/activity/read'], { to: 'all', scope: 'read', lane: 'reads', retrySafe: true }],
  [['evener/daemon/list'], { to: 'all', scope: 'read', lane: 'queries', retrySafe: true }],

  [['thread/list', 'thread/unsubscribe', 'evener/update/check'], drover('read', true)],
  [family('evener/', 'navigation/read archived/list'), drover('read', true)],
  [family('evener/', 'favorite/set archive/set session/seen/set'), drover('sessions:write', true)],
  [family('evener/pin-section/', 'rename delete'), drover('sessions:write', true)],
  [family('evener/session-pin/', 'assign unpin'), drover('sessions:write', true)],
  [family('evener/', 'search notices/list'), drover('read', true)],
  [family('evener/', 'upgrade update/apply hub/restart'), drover('hosts:operate', true)],
  [family('evener/', 'auth/list auth/status instance/list'), drover('read', true)],
  [family('evener/auth/apiKey/', 'set clear conditionalSet'), drover('credentials:write', true)],
  [family('evener/host/', 'list status operations running'), drover('read', true)],
  [
    family('evener/host/', 'add update remove teardown-retry teardown-recover'),
    drover('hosts:write', true),
  ],
  [family('evener/host/', 'attach plan deploy restart'), drover('hosts:operate', true)],
  [['evener/host/pushCredentials'], drover('credentials:write', true)],
  [family('evener/settings/', 'transcriptDisplay/get keybindings/get'), drover('read', true)],
  [
    family('evener/settings/', 'transcriptDisplay/patch keybindings/patch'),
    drover('sessions:write', true),
  ],
  // Any token may create another with no more rights, and that is all that pairing does.
  [family('evener/', 'mobile/pairing devicePairing/create'), drover('read', false)],
  [family('evener/devicePairing/', 'read approve cancel'), drover('read', true)],
  // The method inside decides what more it needs.
  [['evener/host/request'], drover('read', false)],
];

/** Every method that a hub serves. */
export const ROUTES: ReadonlyMap<string, Route> = new Map([
  // First, so that the table's rows for the vault and for a file search take precedence.
  ...FORWARDED_METHODS.map((method) => [method, onDefaultHost(hubCallOf(method)!)] as const),
  ...TABLE.flatMap(([methods, route]) => methods.map((method) => [method, route] as const)),
]);

export function changesNothing({ scope, lane, retrySafe }: Route): boolean {
  return lane ? ['reads', 'files', 'queries'].includes(lane) : scope === 'read' && retrySafe;
}
