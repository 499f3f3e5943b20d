import { once } from 'node:events';
import { posix } from 'node:path';
import { DroverError } from '#api/error';
import { type FencedHost, translateFailure } from './fence.ts';
import { type HubLocation, locationVariables } from './inspect.ts';
import { type LaunchCheck, parseEndpoint, parseLaunchCheck } from './reports.ts';
import restoreScript from './scripts/restore.sh?raw';
import stageKeptScript from './scripts/stage-kept.sh?raw';
import swapScript from './scripts/swap.sh?raw';
import tidyScript from './scripts/tidy.sh?raw';
import uploadScript from './scripts/upload.sh?raw';
import verifyScript from './scripts/verify.sh?raw';
import {
  commandFailed,
  finishScript,
  REPORT_LEADER,
  runScript,
  startScript,
  type Variables,
} from './shell.ts';

const UPLOAD_TIMEOUT_MS = 60 * 60_000;
const STALL_TIMEOUT_MS = 2 * 60_000;

/** The steps that replace the file at `target` on a fenced host. */
export class Installer {
  readonly #host: FencedHost;
  readonly #paths: Variables;

  constructor(host: FencedHost, target: string, location: HubLocation) {
    this.#host = host;
    // Beside the target: the rename must be atomic, and /tmp may not allow execution.
    const staged = posix.join(posix.dirname(target), `.evener-staged-${host.fence.epoch}`);
    this.#paths = { TARGET: target, STAGED: staged, ...locationVariables(location) };
  }

  /** Streams the file. An error from `chunks` ends the upload, and the host drops the part. */
  upload(chunks: AsyncIterable<Buffer>, size: number, signal: AbortSignal): Promise<void> {
    return this.#translated(async () => {
      const { ssh, fence } = this.#host;
      const variables = { ...this.#paths, SIZE: size, EPOCH: fence.epoch };
      const script = await startScript(ssh, `${REPORT_LEADER}\n${uploadScript}`, variables);
      const stalled = new AbortController();
      const stall = commandFailed(
        ssh.name,
        `it took none of the upload for ${STALL_TIMEOUT_MS / 1000} s`,
      );
      const watchdog = setTimeout(() => stalled.abort(stall), STALL_TIMEOUT_MS);
      const finished = finishScript(
        ssh,
        script,
        UPLOAD_TIMEOUT_MS,
        AbortSignal.any([signal, stalled.signal]),
      );
      const ended = new AbortController();
      const stopSending = (): void => {
        clearTimeout(watchdog);
        ended.abort();
      };
      finished.then(stopSending, stopSending);
      try {
        for await (const chunk of chunks) {
          if (ended.signal.aborted) break;
          watchdog.refresh();
          if (script.channel.write(chunk)) continue;
          await once(script.channel, 'drain', { signal: ended.signal }).catch(stopSending);
        }
      } finally {
        script.channel.end();
      }
      await finished;
    });
  }

  /** Stages a release that an earlier deploy left on the host. */
  async stageKept(digest: string): Promise<void> {
    await this.#translated(() =>
      runScript(this.#host.ssh, stageKeptScript, { ...this.#paths, DIGEST: digest }),
    );
  }

  /** Checks the staged file's digest, and returns what it says of itself. */
  async verify(digest: string, signal: AbortSignal): Promise<LaunchCheck> {
    const { ssh } = this.#host;
    const { launch_check: output = '', endpoint } = await this.#translated(() =>
      runScript(ssh, verifyScript, { ...this.#paths, DIGEST: digest }, signal),
    );
    const check = parseLaunchCheck(output);
    if (check && endpoint !== undefined && !parseEndpoint(endpoint)) {
      const message = `The release's \`hub endpoint\` fails on ${ssh.name}: ${endpoint.trim().slice(0, 1000)}.`;
      throw new DroverError('release_invalid', message, "Check the host's hub.toml.");
    }
    if (check) return check;
    throw new DroverError(
      'release_invalid',
      `The release fails its launch-check on ${ssh.name}: ${output.trim().slice(0, 1000) || 'it printed nothing'}.`,
      'Check that it is a hub built for this host. The bundled hub needs Node 20.10 or later.',
    );
  }

  async swap(digest: string): Promise<void> {
    await this.#host.change(swapScript, { ...this.#paths, DIGEST: digest });
  }

  /** Undoes `swap`. Without a digest there was no file before, and there is none after. */
  async restore(digest: string | undefined): Promise<void> {
    await this.#host.change(restoreScript, { ...this.#paths, DIGEST: digest });
  }

  async tidy(succeeded: boolean): Promise<void> {
    await this.#host.change(tidyScript, { ...this.#paths, SUCCEEDED: succeeded ? 'yes' : '' });
  }

  async #translated<Result>(work: () => Promise<Result>): Promise<Result> {
    try {
      return await work();
    } catch (error) {
      throw translateFailure(this.#host.ssh.name, error);
    }
  }
}
