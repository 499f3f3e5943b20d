import * as Type from 'typebox';
import { APPWIRE_VERSION } from '#appwire/protocol';
import type { HubConfig } from '#hub/host/config';
import { conflict } from '#hub/refusals';
import type { SessionCalls } from '#hub/runner/protocol';
import { checkIdentity, identityIn } from '#hub/sessions/daemon';
import type { HostedSession } from '#hub/sessions/hosted-session';
import type { SessionRegistry } from '#hub/sessions/registry';
import { method, type Methods, Name } from './method.ts';
import { idToChange } from './targets.ts';

/** A stuck process must not hold up the report on the others. */
const INSPECT_TIMEOUT_MS = 2000;

const Identity = Type.Object({ ref: Name, pid: Type.Integer(), startedAt: Name, generation: Name });
const ForceStopParams = Type.Object({ ref: Name, expectedDaemon: Type.Optional(Identity) });
const ActivityParams = Type.Object({ refs: Type.Optional(Type.Array(Name, { maxItems: 500 })) });

/** The methods about sessions' processes, which AppWire calls daemons. */
export function daemonMethods(config: HubConfig, sessions: SessionRegistry): Methods {
  const live = (): HostedSession[] =>
    sessions
      .all()
      .filter(({ link }) => link)
      .sort((a, b) => (a.id < b.id ? -1 : 1));

  return {
    'evener/thread/forceStop': method(ForceStopParams, (params) =>
      sessions.get(idToChange(params)).forceStop(params.expectedDaemon),
    ),

    'evener/daemon/list': async () => ({
      defaultTimeoutMillis: Math.round(config.sessionIdleSeconds * 1000),
      daemons: await Promise.all(live().map(residentOf)),
    }),

    'evener/daemon/retire': method(Type.Object({ identity: Identity }), async ({ identity }) => {
      const { link, directory } = sessions.get(idToChange(identity));
      if (!link) throw conflict('this session has no process; call evener/daemon/list again');
      checkIdentity(identity, identityIn(directory));
      const lifecycle = await link.call('retire', {});
      return { accepted: lifecycle.phase === 'retiring', lifecycle };
    }),

    'evener/activity/read': method(ActivityParams, async ({ refs = [] }) => {
      const rows = live().map(async (session) => {
        const { ref } = session.thread.evener;
        const report = refs.length === 0 || refs.includes(ref) ? await inspect(session) : undefined;
        return report ? [{ ref, runningSubagents: 0, ...report.activity }] : [];
      });
      return { sessions: (await Promise.all(rows)).flat() };
    }),
  };
}

/** Undefined means that the process is stuck, has just ended, or is from another build. */
async function inspect({
  link,
}: HostedSession): Promise<SessionCalls['inspect']['result'] | undefined> {
  return link?.call('inspect', {}, { timeoutMs: INSPECT_TIMEOUT_MS }).catch(() => undefined);
}

async function residentOf(session: HostedSession): Promise<object> {
  const { name, preview } = session.thread;
  const isOutdated = session.status === 'restartRequired';
  const identity = identityIn(session.directory);
  const lifecycle = (await inspect(session))?.lifecycle;
  return {
    identity,
    name: name || preview || session.id,
    protocol: isOutdated ? '' : APPWIRE_VERSION,
    compatibility: isOutdated ? 'incompatible' : 'compatible',
    archived: false,
    probeState: lifecycle ? 'current' : 'unknown',
    lifecycle,
    canRetire: lifecycle?.blockers.length === 0,
    canForceStop: true,
  };
}
