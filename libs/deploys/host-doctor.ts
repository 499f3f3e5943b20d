import { type Actor, requireScope } from '#api/actor';
import { type Check, type Diagnosis, diagnosisOf } from '#api/diagnosis';
import { DroverError, hasCode, isAboutHost } from '#api/error';
import { openBridge } from '#host-shell/bridge';
import type { Inspection } from '#host-shell/inspect';
import { interpreterMissing, preflight } from '#host-shell/preflight';
import { sshTarget, withTarget } from '#hosts/dial';
import { type Host, requireHost, viewHost } from '#hosts/hosts';
import type { SshPool } from '#ssh/pool';
import type { InspectContext } from './context.ts';
import { checkRestartable, checkSystem, protocolMismatch, surveyHost } from './survey.ts';

const MIB = 2 ** 20;
/** Below this, a hub calls itself unhealthy. */
const LOW_DISK_BYTES = 512 * MIB;

/** The steps of making an SSH connection, by the stage that its errors name. */
const CONNECTION = {
  lookup: 'name lookup',
  tcp: 'TCP',
  hostKey: 'host key',
  login: 'login',
} as const;

class BrokenLink extends Error {}

/** Collects checks, and stops the walk at the first that fails. */
class Walk {
  readonly checks: Check[] = [];

  pass(name: string, detail: string): void {
    this.checks.push({ name, status: 'ok', detail });
  }

  warn(name: string, detail: string, fix?: string): void {
    this.checks.push({ name, status: 'warning', detail, fix });
  }

  fail(name: string, error: unknown): never {
    if (!isAboutHost(error)) throw error;
    this.checks.push({ name, status: 'failed', detail: error.message, fix: error.next });
    throw new BrokenLink();
  }

  async try<Result>(name: string, step: () => Result | Promise<Result>): Promise<Result> {
    try {
      return await step();
    } catch (error) {
      return this.fail(name, error);
    }
  }
}

interface Visit {
  context: InspectContext;
  actor: Actor;
  host: Host;
  ssh: SshPool;
}

async function checkConnection(walk: Walk, { context, actor, host, ssh }: Visit): Promise<void> {
  const error = await ssh.exec('exit').then(
    (channel) => channel.resume().close(),
    (cause: unknown) => cause,
  );
  const stage = error instanceof DroverError ? (error.data?.stage ?? 'login') : undefined;
  const view = await viewHost(context.db, actor, host.name);
  // Beyond a jump host that fails, nothing has been tried.
  const jump = error instanceof DroverError ? (error.data?.jump as string | undefined) : undefined;
  const details = {
    lookup: jump ? `The name of the jump host ${jump} resolves.` : 'The name resolves.',
    tcp: jump ? 'That jump host answers.' : 'An SSH server answers.',
    hostKey: jump
      ? 'That jump host has its pinned key.'
      : `It is the pinned ${view?.hostKey ?? 'key'}.`,
    login: `${view?.usesDroverKey ? "Drover's own key" : "The host's key"} is accepted.`,
  };
  for (const [link, name] of Object.entries(CONNECTION)) {
    if (link === stage) walk.fail(name, error);
    walk.pass(name, details[link as keyof typeof CONNECTION]);
  }
  if (error) walk.fail('login', error);
}

async function checkDisk(walk: Walk, ssh: SshPool, seen: Inspection): Promise<void> {
  const { freeBytes = Infinity } = seen;
  const free = Number.isFinite(freeBytes)
    ? `${Math.floor(freeBytes / MIB)} MiB are free`
    : 'There is room';
  try {
    await preflight(ssh, { ...seen, supervisor: undefined }, { size: 0 });
  } catch (error) {
    // An installed hub can run from a directory that no deploy can write to.
    if (!seen.digest || !hasCode(error, 'host_unsupported')) walk.fail('disk', error);
    return walk.warn('disk', error.message, error.next);
  }
  if (freeBytes >= LOW_DISK_BYTES) walk.pass('disk', `${free} beside ${seen.target}.`);
  else
    walk.warn(
      'disk',
      `Only ${free}, and a hub calls itself unhealthy below 512.`,
      'Free some space.',
    );
}

function checkBinary(name: string, seen: Inspection): string {
  const { digest, binary, launchCheck, missingInterpreter } = seen;
  if (missingInterpreter) throw interpreterMissing(name, missingInterpreter, seen);
  if (launchCheck)
    return `${binary} is build ${launchCheck.version}, and speaks ${launchCheck.protocol}.`;
  throw new DroverError(
    'hub_launch_failed',
    digest
      ? `${binary} fails its launch-check: ${seen.launchOutput || 'it prints nothing'}.`
      : `There is no hub at ${binary} or in ${seen.location.searchPath}.`,
    `Install one with \`drover host deploy ${name}\`, or name one with \`drover host update ${name} --evener-path PATH\`.`,
  );
}

async function checkHub(walk: Walk, ssh: SshPool, seen: Inspection): Promise<void> {
  const { name } = ssh;
  const { state = 'silent', reason, running } = seen.endpoint ?? {};
  // A hub that runs has its last good settings, so the handshake is still worth trying.
  if (!seen.endpoint && seen.endpointOutput.includes('config file')) {
    const fix = 'Correct that file. Until then the hub cannot be started, restarted or deployed.';
    return walk.warn('hub', seen.endpointOutput, fix);
  }
  // A legacy hub on a host without the tools to find it may still answer.
  if (!running && !seen.endpoint?.lacks_tools) {
    const why = reason ?? (seen.endpoint ? undefined : seen.endpointOutput);
    const message = `The hub is ${state}${why ? ` (${why})` : ''}.`;
    const command = state === 'stopped' ? 'attach' : 'restart';
    const next = `Read \`drover host logs ${name}\`, then run \`drover host ${command} ${name}\`.`;
    walk.fail('hub', new DroverError('hub_unavailable', message, next));
  }
  try {
    checkRestartable(name, seen);
    const warnings = await preflight(ssh, seen);
    const detail = `It runs as pid ${running?.pid ?? 'unknown'}, under ${seen.supervisor?.service ?? 'no supervisor'}.`;
    if (warnings.length === 0) walk.pass('hub', detail);
    else walk.warn('hub', detail, warnings.join(' '));
  } catch (error) {
    if (!hasCode(error, 'host_unsupported')) walk.fail('hub', error);
    walk.warn('hub', error.message, error.next);
  }
}

async function walkChain(walk: Walk, visit: Visit): Promise<void> {
  const { context, host, ssh } = visit;
  const { name } = host;
  await checkConnection(walk, visit);
  const seen = await walk.try('shell', () => surveyHost(ssh, host));
  await walk.try('shell', () => checkSystem(name, seen));
  walk.pass('shell', `It runs sh as ${seen.user}, on ${seen.os}/${seen.arch}.`);
  await checkDisk(walk, ssh, seen);
  walk.pass('binary', await walk.try('binary', () => checkBinary(name, seen)));
  await checkHub(walk, ssh, seen);

  const { client, handshake } = await walk.try('handshake', () =>
    openBridge(ssh, seen.location, context.protocolVersion).catch((error: unknown) => {
      throw seen.launchCheck?.protocol === context.protocolVersion
        ? error
        : protocolMismatch(context, name, seen);
    }),
  );
  client.close();
  const detail = `${handshake.serverInfo.name} answers in ${handshake.protocolVersion}.`;
  if (host.intent === 'attached' && !host.blocked) walk.pass('handshake', detail);
  else
    walk.warn(
      'handshake',
      `${detail} The host is not attached.`,
      `Run \`drover host attach ${name}\`.`,
    );
}

/** Checks each step from the host's name to its hub's handshake, and stops at the first that fails. */
export async function diagnoseHost(
  context: InspectContext,
  actor: Actor,
  name: string,
): Promise<Diagnosis> {
  requireScope(actor, 'hosts:operate');
  const host = await requireHost(context.db, actor, name);
  const walk = new Walk();
  const target = Object.assign(sshTarget(context, host), { avoidsSharing: true });
  await withTarget(target, [], (ssh) => walkChain(walk, { context, actor, host, ssh })).catch(
    (error: unknown) => {
      if (!(error instanceof BrokenLink)) throw error;
    },
  );
  return diagnosisOf(walk.checks);
}
