import { DroverError, explain, hasCode } from '#api/error';
import type { FencedHost } from '#host-shell/fence';
import { type HubProcess, inspectHost, type Inspection } from '#host-shell/inspect';
import { Installer } from '#host-shell/install';
import { type Launch, restartHub } from '#host-shell/lifecycle';
import { preflight } from '#host-shell/preflight';
import type { LaunchCheck } from '#host-shell/reports';
import { awaitWatcher, requestWatcher, saveFacts } from '#hosts/attachment';
import { hubLocation, withSsh } from '#hosts/dial';
import type { HeldGate } from '#hosts/gate';
import type { Host } from '#hosts/hosts';
import type { Deployment, OperationResult } from '#store/schema';
import type { DeployContext } from './context.ts';
import { isUpToDate } from './deployment.ts';
import { awaitHealthy, type Expectation, type HealthyHub } from './hub-health.ts';
import type { Checkpoint, OperationLog } from './operation-log.ts';
import type { Operation } from './records.ts';
import { refuseIfEndsTurns } from './spare-turns.ts';
import { stageRelease } from './staging.ts';
import { checkRestartable, factsOf, probeIfUp, surveyHost } from './survey.ts';

export interface Attempt {
  context: DeployContext;
  operation: Operation;
  host: Host;
  gate: HeldGate;
  operationLog: OperationLog;
  fenced: FencedHost;
  signal: AbortSignal;
}

/** Whether an error means that the operation failed, and not only that the host or Postgres was unreachable. */
export function isVerdict(error: unknown): error is DroverError {
  return (
    error instanceof DroverError &&
    !hasCode(error, 'store_unavailable', 'host_unreachable', 'host_auth_failed', 'host_key_changed')
  );
}

export function failed(error: DroverError, aftermath: string, rolledBack = false): OperationResult {
  const message = [error.message, aftermath, error.next].filter(Boolean).join(' ');
  return { ok: false, message, errorCode: error.code, rolledBack };
}

/**
 * One worker's pass over a deploy or restart, on one connection. It starts from the checkpoint and
 * from what is on the host now, so any pass can follow any other.
 */
export class Steps {
  readonly #attempt: Attempt;
  #seen: Inspection;
  #checkpoint: Checkpoint;

  private constructor(attempt: Attempt, seen: Inspection, checkpoint: Checkpoint) {
    this.#attempt = attempt;
    this.#seen = seen;
    this.#checkpoint = checkpoint;
  }

  static async run(attempt: Attempt): Promise<OperationResult> {
    const { context, host, gate, operationLog, fenced, operation } = attempt;
    // A restart forgets the directories that the profile has lost, unless the hub needs them to run.
    const afresh = operation.deployment ? undefined : await surveyHost(fenced.ssh, host);
    let seen = afresh?.launchCheck ? afresh : await inspectHost(fenced.ssh, hubLocation(host));
    const saved = await operationLog.load();
    if (saved) return new Steps(attempt, seen, saved).#carryOn();

    let running = await probeIfUp(context, gate, fenced.ssh, seen);
    const unproved = seen.replacedDigest !== undefined && seen.replacedDigest !== seen.digest;
    if (unproved && (!running || running.version !== seen.launchCheck?.version)) {
      // Otherwise this operation would have only an untried file to roll back to.
      await operationLog.note('Putting back the file that an interrupted deploy replaced.');
      await new Installer(fenced, seen.target, seen.location).restore(seen.replacedDigest);
      seen = await inspectHost(fenced.ssh, seen.location);
      running = await probeIfUp(context, gate, fenced.ssh, seen);
    }
    checkRestartable(host.name, seen, operation.deployment?.replace);
    for (const warning of await preflight(fenced.ssh, seen)) {
      await operationLog.note(`Warning: ${warning}`);
    }
    const process = seen.endpoint?.running;
    const wasTold = process?.listen_source === 'flag' || process?.listen_source === 'env';
    const before = {
      digest: seen.digest,
      build: seen.launchCheck,
      bootId: process?.boot_id,
      addr: wasTold ? process.requested_listen_addr : undefined,
      wasIll: running?.healthy === false,
      process: seen.process,
      supervisor: seen.supervisor,
    };
    const steps = new Steps(attempt, seen, { step: 'upload', before });
    const { deployment } = operation;
    if (deployment && isUpToDate(seen, running, deployment.digest)) {
      await steps.#conclude({
        ok: true,
        message: `${host.name} already runs ${deployment.version}.`,
      });
    }
    return steps.#carryOn();
  }

  async #carryOn(): Promise<OperationResult> {
    if (!this.#checkpoint.result && !this.#checkpoint.failure) {
      await this.#goForward().catch(async (error: unknown) => {
        if (!isVerdict(error)) throw error;
        await this.#save({ step: 'rollback', failure: error.toJSON() }, error.message);
      });
    }
    const { failure } = this.#checkpoint;
    if (failure && !this.#checkpoint.result) {
      await this.#conclude(await this.#rollBack(DroverError.from(failure)));
    }
    return this.#wrapUp();
  }

  async #goForward(): Promise<void> {
    const { context, host, operationLog, fenced, operation } = this.#attempt;
    const { deployment } = operation;
    if (deployment && this.#seen.digest !== deployment.digest && !this.#checkpoint.restartSent) {
      const installer = this.#installer(deployment);
      const expected = await stageRelease(
        this.#attempt,
        installer,
        deployment,
        this.#seen,
        (step, line) => this.#save({ step }, line),
      );
      await operationLog.throwIfCancelled();
      await this.#save({ step: 'swap', expected }, `Swapping it into ${deployment.targetPath}.`);
      await installer.swap(deployment.digest);
    }

    const expected = this.#checkpoint.expected ?? this.#installedBuild();
    const launch = this.#launch('start');
    if (this.#checkpoint.step !== 'health') {
      if (!this.#checkpoint.restartSent) {
        const { build } = this.#checkpoint.before;
        await refuseIfEndsTurns(context, fenced.ssh, this.#seen, build?.protocol);
        await operationLog.throwIfCancelled();
      }
      await this.#save({ step: 'restart', expected, restartSent: true }, 'Restarting the hub.');
      for (const warning of await restartHub(fenced, this.#oldProcess(), launch)) {
        await operationLog.note(`Warning: ${warning}`);
      }
      await this.#save(
        { step: 'health' },
        `Waiting for build ${expected.version} to turn healthy.`,
      );
    }

    const { bootId, wasIll } = this.#checkpoint.before;
    const running = await this.#awaitHealthy(launch, {
      build: expected,
      oldBootId: bootId,
      mayBeIll: wasIll,
      // With no earlier file to roll back to, the operation cannot be cancelled here.
      betweenPolls: this.#replacesFile() ? () => operationLog.throwIfCancelled() : undefined,
    });
    const cause = wasIll ? 'as it was before' : 'since some sessions need a restart';
    const health = running.healthy ? 'is healthy' : `is unhealthy, ${cause}`;
    const message = `${host.name} runs ${deployment?.version ?? running.version} and ${health}.`;
    await this.#conclude({ ok: true, message }, running.bootId);
  }

  async #rollBack(failure: DroverError): Promise<OperationResult> {
    const { operationLog, fenced, operation } = this.#attempt;
    const { before, restartSent, expected } = this.#checkpoint;
    if (!operation.deployment || !this.#replacesFile() || !expected) {
      return failed(failure, restartSent ? '' : 'Nothing was changed.');
    }
    try {
      await operationLog.note('Rolling back.');
      await this.#installer(operation.deployment).restore(before.digest);
      await this.#lookAgain();
      const untouched = before.bootId && this.#seen.endpoint?.running?.boot_id === before.bootId;
      if (!restartSent || untouched) return failed(failure, 'The running hub was not touched.');

      const launch = this.#launch('undo');
      await restartHub(fenced, this.#seen.process, launch, this.#launch('start').key);
      if (!before.digest) return failed(failure, 'It was removed again.', true);
      if (!before.build)
        return failed(failure, 'The previous file is back, but it is broken too.', true);
      await this.#awaitHealthy(launch, { build: before.build, mayBeIll: true });
      return failed(failure, `Rolled back to ${before.build.version}, which is serving.`, true);
    } catch (error) {
      if (!isVerdict(error)) throw error;
      return failed(failure, `The rollback failed too: ${explain(error)}\nAs for the new release:`);
    }
  }

  /** Whatever fails from here on does not change the result. */
  async #wrapUp(): Promise<OperationResult> {
    const { context, host, operationLog, operation, signal } = this.#attempt;
    const { result } = this.#checkpoint;
    if (!result) throw new Error('an operation reached its end without a result');
    try {
      if (operation.deployment) {
        await this.#installer(operation.deployment).tidy(result.ok);
      }
      await this.#lookAgain();
      await operationLog.underGate((tx) => saveFacts(tx, host, factsOf(this.#seen)));

      const { endpoint, launchCheck } = this.#seen;
      const canRelay = endpoint?.running && launchCheck?.protocol === context.protocolVersion;
      const attaches = result.ok && (host.intent === 'new' || operation.kind === 'restart');
      if (canRelay && (attaches || host.intent === 'attached')) {
        const request = await operationLog.underGate((tx) =>
          requestWatcher(tx, context, operation.actor, host),
        );
        await awaitWatcher(context, host, request, signal);
      }
    } catch (error) {
      if (!isVerdict(error)) throw error;
      await operationLog.note(`Warning: ${explain(error)}`);
    }
    return result;
  }

  #installer({ targetPath }: Deployment): Installer {
    return new Installer(this.#attempt.fenced, targetPath, this.#seen.location);
  }

  /** The process that was identified before the swap, as long as it is still the same one. */
  #oldProcess(): HubProcess | undefined {
    const [first, now] = [this.#checkpoint.before.process, this.#seen.process];
    return !now || now.pid === first?.pid ? first : now;
  }

  /** Checked from a new login, because a hub that ends with this one is of no use. */
  #awaitHealthy(launch: Launch, expectation: Expectation): Promise<HealthyHub> {
    const { context, host, gate, signal } = this.#attempt;
    return withSsh(context, host, [signal], (ssh) =>
      awaitHealthy(context, gate, ssh, launch, expectation),
    );
  }

  #replacesFile(): boolean {
    const { deployment } = this.#attempt.operation;
    return deployment !== null && deployment.digest !== this.#checkpoint.before.digest;
  }

  #installedBuild(): LaunchCheck {
    const { launchCheck, digest, binary, launchOutput } = this.#seen;
    if (launchCheck) return launchCheck;
    const { name } = this.#attempt.host;
    throw new DroverError(
      'hub_launch_failed',
      digest
        ? `${binary} fails its launch-check: ${launchOutput}.`
        : `No hub is installed at ${binary}.`,
      `Install one with \`drover host deploy ${name}\`.`,
    );
  }

  /** The key includes the operation's creation time, because ids repeat after a restore or an adoption. */
  #launch(phase: 'start' | 'undo'): Launch {
    const { operation, host } = this.#attempt;
    return {
      key: `${operation.id}-${operation.created_at.getTime()}-${phase}`,
      location: { ...this.#seen.location, addr: host.entry.addr ?? this.#checkpoint.before.addr },
      supervisor: this.#checkpoint.before.supervisor,
      keepsLogin: Boolean(operation.deployment),
    };
  }

  async #lookAgain(): Promise<void> {
    this.#seen = await inspectHost(this.#attempt.fenced.ssh, this.#seen.location);
  }

  #conclude(result: OperationResult, bootId?: string): Promise<void> {
    return this.#save(
      { step: 'finish', result, bootId },
      result.ok ? `${result.message} Tidying up.` : 'Tidying up.',
    );
  }

  async #save(change: Partial<Checkpoint>, message: string): Promise<void> {
    const checkpoint = { ...this.#checkpoint, ...change };
    await this.#attempt.operationLog.save(checkpoint, message);
    this.#checkpoint = checkpoint;
  }
}
