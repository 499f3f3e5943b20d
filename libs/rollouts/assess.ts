// What a rollout would do on one host. It takes no gate, so it disturbs no plan or operation.
import { explain, hasCode, isAboutHost } from '#api/error';
import type { RolloutSpec } from '#api/rollouts';
import type { InspectContext } from '#deploys/context';
import { deploymentOf, isUpToDate, preflightDeploy } from '#deploys/deployment';
import { refuseIfOtherOwner } from '#deploys/fencing';
import { checkRestartable, probeWithoutGate, surveyHost } from '#deploys/survey';
import { readFence } from '#host-shell/fence';
import { withSsh } from '#hosts/dial';
import type { Host } from '#hosts/hosts';
import { refuseIfRemnant } from '#hosts/remnants';
import { releaseFor, versionOfDigest } from '#releases/releases';
import type { SshPool } from '#ssh/pool';
import type { DraftHost } from '#store/schema-rollouts';

const LOOK_TIMEOUT_MS = 2 * 60_000;

export interface Assessment extends DraftHost {
  platform?: string;
  /** Whether a soak or a check could pass there as things stand. */
  isFit: boolean;
  warnings: string[];
}

/** Why the host must be skipped, whichever release it runs. */
function objectionTo(host: Host, isRestart: boolean): string | undefined {
  const attach = `Run \`drover host attach ${host.name}\` first.`;
  if (host.intent === 'detached') return `It is detached. ${attach}`;
  if (host.intent === 'new' && isRestart) return `It has never been attached. ${attach}`;
  if (host.blocked) return `${host.last_attach_error ?? 'It refused the last login.'} ${attach}`;
  return undefined;
}

async function look(
  context: InspectContext,
  host: Host,
  ssh: SshPool,
  { release, replace = false }: RolloutSpec,
  found: Assessment,
): Promise<void> {
  const seen = await surveyHost(ssh, host);
  found.platform = `${seen.os}/${seen.arch}`;
  found.from_digest = seen.digest;
  found.from_version =
    (await versionOfDigest(context.db, seen.digest)) ?? seen.launchCheck?.version;
  const running = await probeWithoutGate(context, ssh, seen);
  await refuseIfOtherOwner(context, host, await readFence(ssh));
  found.isFit = running?.healthy === true && host.online;
  if (!seen.digest) found.warnings.push('No hub is installed yet.');
  else if (!running?.healthy) found.warnings.push('Its hub is stopped, silent or unhealthy.');

  if (release === undefined) return checkRestartable(host.name, seen);
  const deployment = await deploymentOf(context, host.name, seen, release, replace);
  if (isUpToDate(seen, running, deployment.digest)) found.state = 'current';
  else found.warnings.push(...(await preflightDeploy(context.db, ssh, seen, deployment)));
}

export async function assessHost(
  context: InspectContext,
  host: Host,
  spec: RolloutSpec,
  claimant: number | undefined,
): Promise<Assessment> {
  const { name, generation, incarnation_id, facts } = host;
  const found: Assessment = {
    host: name,
    generation,
    incarnation_id,
    state: 'pending',
    platform: facts.os && `${facts.os}/${facts.arch}`,
    isFit: false,
    warnings: [],
  };
  if (claimant !== undefined)
    return {
      ...found,
      state: 'blocked',
      message: `Rollout ${claimant} has it, and has not ended.`,
    };

  const deadline = AbortSignal.timeout(LOOK_TIMEOUT_MS);
  found.message = objectionTo(host, spec.release === undefined);
  try {
    if (!found.message) {
      await refuseIfRemnant(context.db, name);
      await withSsh(context, host, [deadline], (ssh) => look(context, host, ssh, spec, found));
    }
  } catch (error) {
    if (!isAboutHost(error) && !deadline.aborted) throw error;
    found.message = isAboutHost(error) ? explain(error) : 'It did not answer within 2 minutes.';
  }
  if (found.message) found.state = 'blocked';
  if (spec.release === undefined) return found;

  // A blocked host is assigned a file too, because the release becomes its target and drift must report it.
  const file = await releaseFor(context.db, spec.release, found.platform ?? 'any').catch(
    (error: unknown) => {
      if (!hasCode(error, 'no_release') || found.state !== 'blocked') throw error;
    },
  );
  return { ...found, version: file?.version, digest: file?.digest };
}
