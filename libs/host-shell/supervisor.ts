import type { Sections, Variables } from './shell.ts';

export const OWN_AGENT_LABEL = 'drover.evener-hub';
/** With these, systemd ends every process of the unit, and so the hub's sessions. */
const SESSION_ENDING_KILL_MODES = ['control-group', 'mixed'];
const NO_MANAGER = /not been booted|No such file/i;
const NO_BUS = /Failed to connect to (user scope )?bus/i;

/** The service that starts and stops a hub. */
export interface Supervisor {
  kind: 'user' | 'system' | 'launchd';
  service: string;
  endsSessions: boolean;
}

/** At most one of the two. `conflict` says why nothing may be restarted. */
export interface Supervision {
  supervisor?: Supervisor;
  conflict?: string;
}

export interface HubIdentity {
  pid: number | undefined;
  /** The paths that the hub may be started by. */
  paths: string[];
  configPath: string | undefined;
  /** The SSH user's name and uid. */
  users: string[];
}

interface Candidate extends Supervisor {
  pid: number;
  /** Undefined where the service runs as whoever owns the manager. */
  user?: string;
  command: string;
  enabled: boolean;
}

function parseUnit(kind: 'user' | 'system', text: string): Candidate {
  const value = (name: string): string => new RegExp(`^${name}=(.*)$`, 'm').exec(text)?.[1] ?? '';
  return {
    kind,
    service: value('Id').slice(0, 256),
    endsSessions: SESSION_ENDING_KILL_MODES.includes(value('KillMode')),
    pid: Number(value('MainPID')),
    user: kind === 'system' ? value('User') || 'root' : undefined,
    command: value('ExecStart'),
    enabled: value('UnitFileState').startsWith('enabled'),
  };
}

function parseAgent(text: string): Candidate {
  const words = text.split('\n\targuments = {\n')[1]?.split('\n\t}')[0]?.split('\n') ?? [];
  return {
    kind: 'launchd',
    service: /^(?:gui|user)\/\d+\/(\S{1,256}) = /.exec(text)?.[1] ?? '',
    endsSessions: false,
    pid: Number(/^\tpid = (\d+)$/m.exec(text)?.[1] ?? 0),
    command: `${words.map((word) => word.trim()).join(' ')} `,
    enabled: true,
  };
}

function startsThisHub({ command, user }: Candidate, hub: HubIdentity): boolean {
  const [, ...configs] = command.split(/ --?config[ =]/);
  const sameConfig = hub.configPath
    ? command.includes(hub.configPath)
    : (configs.at(-1)?.includes('/evener/hub.toml') ?? true);
  const serves = hub.paths.some((path) => command.includes(`${path} hub `));
  return serves && sameConfig && (user === undefined || hub.users.includes(user));
}

function lacksManager(complaint: string): boolean {
  return NO_MANAGER.test(complaint) || (NO_BUS.test(complaint) && !/denied/i.test(complaint));
}

/** Decides who owns the hub, from what `report_services` printed. */
export function findSupervisor(found: Sections, hub: HubIdentity): Supervision {
  const candidates = Object.entries(found).flatMap(([name, text = '']) => {
    const kind = /^service_\d+_(user|system|launchd)$/.exec(name)?.[1] as
      Supervisor['kind'] | undefined;
    if (!kind) return [];
    return kind === 'launchd' ? parseAgent(text) : parseUnit(kind, text);
  });
  const chosen = ({ kind, service, endsSessions }: Candidate): Supervision => ({
    supervisor: { kind, service, endsSessions },
  });

  // The process's user, argv and lock are checked elsewhere.
  const owner = candidates.find((candidate) => candidate.pid === hub.pid);
  if (owner) return chosen(owner);

  const denial = [found.denied_user, found.denied_system].find(
    (text) => text && !lacksManager(text),
  );
  if (denial)
    return { conflict: `systemd will not list its units (${denial.trim().slice(0, 300)})` };

  const wrapper = candidates.find(
    (candidate) =>
      hub.pid !== undefined &&
      candidate.pid > 0 &&
      (startsThisHub(candidate, hub) ||
        (candidate.service === found.cgroup_unit && /evener|hub/i.test(candidate.service))),
  );
  if (wrapper) {
    return {
      conflict: `${wrapper.service} runs pid ${wrapper.pid}, but the hub is pid ${hub.pid}`,
    };
  }

  // A hub that was started by hand moves under a service only if that is meant to run.
  const matching = candidates.filter(
    (candidate) => startsThisHub(candidate, hub) && (hub.pid === undefined || candidate.enabled),
  );
  const [first, second] = matching;
  if (first && second) return { conflict: `both ${first.service} and ${second.service} start it` };
  if (first) return chosen(first);
  const agent = { kind: 'launchd', service: OWN_AGENT_LABEL, endsSessions: false } as const;
  return found.own_agent ? { supervisor: agent } : {};
}

export function supervisorVariables(supervisor: Supervisor | undefined): Variables {
  return { SUPERVISOR: supervisor?.kind, SERVICE: supervisor?.service };
}

export function lingeringWarning(found: Sections, user: string): string[] {
  if (found.linger?.trim() !== 'Linger=no') return [];
  return [
    `Lingering is off, so the hub and its sessions end with the user's last login. Run \`loginctl enable-linger ${user}\` on the host.`,
  ];
}

export function loginWarning({ no_login: shell }: Sections): string[] {
  if (shell === undefined) return [];
  return [
    `\`${shell.slice(0, 256)} -l\` runs no command, so sessions do not get what the login profile now sets. Look in ~/.profile and its like for what exits, hangs or runs another program.`,
  ];
}
