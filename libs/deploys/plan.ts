import { createHash, randomBytes } from 'node:crypto';
import { hashToken } from '#access/tokens';
import { type Actor, requireScope } from '#api/actor';
import { timestamp } from '#api/common';
import { DroverError, type ErrorCode, explain, invalidRequest } from '#api/error';
import type { NoPlan, Planned, PlanOptions, PlanResult } from '#api/operations';
import { recordEvent } from '#events/log';
import { parseFence } from '#host-shell/fence';
import type { Inspection } from '#host-shell/inspect';
import { openShellsAhead } from '#host-shell/kept-shells';
import type { RunningHub } from '#host-shell/probe';
import { saveFacts } from '#hosts/attachment';
import type { JobContext } from '#hosts/context';
import { confirmGate, type GateClaim, withGate } from '#hosts/gate';
import { type Host, isSamePair, requireHost, staleGeneration, viewHost } from '#hosts/hosts';
import { refuseIfRemnant } from '#hosts/remnants';
import { chooseVersion } from '#releases/releases';
import { transact, type Db } from '#store/database';
import type { Deployment } from '#store/schema';
import { currentTime, fromNow, json } from '#store/values';
import type { Job, JobKind } from '#work/jobs';
import type { DeployContext } from './context.ts';
import { deploymentOf, isUpToDate, preflightDeploy, rollbackOf } from './deployment.ts';
import { checkFence } from './fencing.ts';
import { HostConnection } from './host-connection.ts';
import { bindingsOf, operationFinishedMeanwhile, PLAN_LIFETIME_MS } from './plan-token.ts';
import { lastFinishedOperation } from './records.ts';
import { factsOf, freshLocation } from './survey.ts';

type Reason = NoPlan['staleFacts']['reason'];
type PlanInput = PlanOptions & { tokenHash: string };

export const PLAN: JobKind<PlanInput, Omit<Planned, 'token'> | NoPlan> = {
  name: 'plan',
  timeoutMs: 3 * 60_000,
};

const STILL_ERRORS: ErrorCode[] = ['store_unavailable', 'not_found', 'host_busy_transient'];
const RETRYABLE: Reason[] = ['refresh-failed', 'probe-failed', 'remnant-open'];

/** Planning found a reason not to deploy. It is returned as a result, not thrown as an error. */
class Refusal extends Error {
  constructor(
    readonly reason: Reason,
    readonly error: DroverError,
  ) {
    super(explain(error));
  }
}

async function orRefuse<Result>(reason: Reason, stage: Promise<Result>): Promise<Result> {
  try {
    return await stage;
  } catch (error) {
    if (!(error instanceof DroverError) || STILL_ERRORS.includes(error.code)) throw error;
    throw new Refusal((error.data?.reason as Reason | undefined) ?? reason, error);
  }
}

/** The token is minted here and only its hash travels, so no job or row ever holds it. */
export async function planDeploy(
  context: JobContext,
  actor: Actor,
  given: string,
  options: PlanOptions,
): Promise<PlanResult> {
  requireScope(actor, 'hosts:operate');
  const { name } = await requireHost(context.db, actor, given);
  if (options.rollback && options.version) throw invalidRequest('A rollback takes no version.');
  const token = randomBytes(24).toString('base64url');
  const tokenHash = hashToken(token).toString('hex');
  const result = await context.jobs.run(PLAN, actor, name, { ...options, tokenHash });
  return result.outcome === 'planned' ? { ...result, token } : result;
}

export async function runPlan(
  context: DeployContext,
  job: Job<PlanInput>,
): Promise<Omit<Planned, 'token'> | NoPlan> {
  const host = await requireHost(context.db, job.actor, job.host);
  try {
    return await HostConnection.use(
      context,
      host,
      { signals: [job.signal], reuse: false },
      (connection) => makePlan(context, job, host, connection),
    );
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const { reason, message } = error;
    const attached = (await viewHost(context.db, job.actor, host.name))?.attached ?? false;
    return {
      outcome: 'no-token',
      staleFacts: { message, attached, reason },
      terminal: !RETRYABLE.includes(reason),
      remnantId: error.error.data?.remnantId as string | undefined,
    };
  }
}

async function makePlan(
  context: DeployContext,
  job: Job<PlanInput>,
  host: Host,
  connection: HostConnection,
): Promise<Omit<Planned, 'token'>> {
  const { db, timing } = context;
  const { name } = host;
  const { rollback = false, replace = false } = job.input;
  await orRefuse('remnant-open', refuseIfRemnant(db, name));
  const version = rollback
    ? undefined
    : await orRefuse('controller-dirty', chooseVersion(db, job.input.version, name));

  const lastOperation = await lastFinishedOperation(db, name);
  openShellsAhead(connection.ssh);
  const seen = await orRefuse('refresh-failed', connection.inspect(freshLocation(host), rollback));
  const [capturedAt, capturedMs] = [await currentTime(db), performance.now()];
  const deployment = await orRefuse(
    'target-missing-prereq',
    version === undefined
      ? rollbackOf(context, name, seen, replace)
      : deploymentOf(context, name, seen, version, replace),
  );

  const waitMs = job.resumed ? timing.leaseMs : 0;
  return withGate(context, { host: name, purpose: 'plan', waitMs }, async (gate) => {
    if (!isSamePair(host, await requireHost(db, job.actor, name))) throw staleGeneration(name);
    await orRefuse(
      'target-missing-prereq',
      checkFence(context, host, gate, parseFence(seen.fence)),
    );
    const [running, cautions] = await Promise.all([
      orRefuse('probe-failed', connection.probe(gate, seen)),
      orRefuse('target-missing-prereq', preflightDeploy(db, connection.ssh, seen, deployment)),
    ]);
    if ((await lastFinishedOperation(db, name)) !== lastOperation) {
      throw operationFinishedMeanwhile(name);
    }

    const followedTarget = job.input.version === undefined ? version : undefined;
    const bindings = bindingsOf({ seen, running, lastOperation, followedTarget });
    const ageMs = Math.round(performance.now() - capturedMs);
    await savePlan(context.db, job, gate, { host, seen, deployment, bindings, ageMs });
    connection.keep();
    return {
      outcome: 'planned',
      digest: deployment.digest,
      warnings: [...warningsOf(seen, running), ...cautions],
      plan: {
        host: name,
        generation: host.generation,
        targetPath: deployment.targetPath,
        controllerRevision: deployment.version,
        restartFollows: !isUpToDate(seen, running, deployment.digest),
        factsRevision: createHash('sha256')
          .update(json([factsOf(seen), bindings]))
          .digest('hex'),
        hubTomlFingerprint: seen.configDigest,
        factsCapturedAt: timestamp(capturedAt),
        factsAgeSec: Math.floor(ageMs / 1000),
        runningVersion: running?.version ?? seen.endpoint?.running?.version ?? '',
        runningHealthy: running?.healthy ?? false,
        runningProcessStartTime: running?.startedAt,
      },
    };
  });
}

function warningsOf(seen: Inspection, running: RunningHub | undefined): string[] {
  if (!seen.digest) return ['No hub is installed yet.'];
  if (!seen.launchCheck) return [`The installed file fails its launch-check: ${seen.launchOutput}`];
  if (seen.endpoint?.state === 'stopped') return ['The hub is stopped.'];
  if (!running) return ['The running hub does not answer.'];
  return running.healthy ? [] : ['The hub is already unhealthy, so ill health will not roll back.'];
}

interface Minted {
  host: Host;
  seen: Inspection;
  deployment: Deployment;
  bindings: Record<string, string>;
  ageMs: number;
}

async function savePlan(
  db: Db,
  { actor, input }: Job<PlanInput>,
  gate: GateClaim,
  { host, seen, deployment, bindings, ageMs }: Minted,
): Promise<void> {
  const plan = {
    token_hash: Buffer.from(input.tokenHash, 'hex'),
    generation: host.generation,
    incarnation_id: host.incarnation_id,
    bindings: json(bindings),
    deployment: json(deployment),
    expires_at: fromNow(PLAN_LIFETIME_MS - ageMs),
  };
  await transact(db, async (tx) => {
    await confirmGate(tx, gate);
    await tx
      .insertInto('plans')
      .values({ host: host.name, ...plan })
      .onConflict((conflict) => conflict.column('host').doUpdateSet(plan))
      .execute();
    await saveFacts(tx, host, factsOf(seen));
    const data = { version: deployment.version, digest: deployment.digest };
    await recordEvent(tx, actor, { type: 'host.planned', host: host.name, data });
  });
}
