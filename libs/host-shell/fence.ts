import { DroverError } from '#api/error';
import type { SshPool } from '#ssh/pool';
import { Superseded } from '#work/lease';
import lockScript from './scripts/lock.sh?raw';
import raiseScript from './scripts/raise-fence.sh?raw';
import { commandFailed, runScript, ScriptFailure, type Sections, type Variables } from './shell.ts';

const RAISE_ATTEMPTS = 5;

/** A file on a host that names the one worker which may change it. */
export interface Fence {
  installation: string;
  /** The incarnation id of the host's entry. */
  entry: string;
  epoch: number;
  name: string;
}

function formatFence({ installation, entry, epoch, name }: Fence): string {
  return `${installation} ${entry} ${epoch} ${name}`;
}

/** A damaged file yields a fence that matches no installation. */
export function parseFence(text: string): Fence | undefined {
  const [installation = '', entry = '', epoch = '', name = ''] = text.split(' ');
  return text === '' ? undefined : { installation, entry, epoch: Number(epoch), name };
}

async function readFenceText(ssh: SshPool): Promise<string> {
  return (await runScript(ssh, 'report fence "$(current_fence)"', {})).fence ?? '';
}

export async function readFence(ssh: SshPool): Promise<Fence | undefined> {
  return parseFence(await readFenceText(ssh));
}

/** Converts a script's failure to a `DroverError`. */
export function translateFailure(host: string, error: unknown): unknown {
  if (!(error instanceof ScriptFailure)) return error;
  const cause = error.message.trim().slice(0, 2000);
  if (error.code === 'superseded') return new Superseded(`the fence on ${host} is now "${cause}"`);
  if (/No space left|quota exceeded/i.test(cause)) {
    return new DroverError(
      'disk_full',
      `${host}'s disk is full: ${cause}.`,
      'Free some space there.',
    );
  }
  if (error.code === 'release_invalid') {
    return new DroverError('release_invalid', `On ${host}, ${cause}.`, 'Plan the deploy again.');
  }
  if (error.code === 'hub_launch_failed') {
    const message = `The hub on ${host} cannot be restarted: ${cause}.`;
    return new DroverError('hub_launch_failed', message, 'Restart it on the host.');
  }
  return commandFailed(host, cause);
}

/** A host whose fence this worker has raised. Only it can run the scripts that change things. */
export class FencedHost {
  private constructor(
    readonly ssh: SshPool,
    readonly fence: Fence,
  ) {}

  /** `mayReplace` sees the fence that is there, and throws to leave it. `lastSeen` saves a read. */
  static async raise(
    ssh: SshPool,
    fence: Fence,
    mayReplace: (found: Fence | undefined) => Promise<void>,
    lastSeen?: string,
  ): Promise<FencedHost> {
    const host = new FencedHost(ssh, fence);
    let seen = lastSeen ?? (await readFenceText(ssh));
    for (let attempt = 1; ; attempt++) {
      await mayReplace(parseFence(seen));
      try {
        await host.#run(raiseScript, { SEEN: seen });
        return host;
      } catch (error) {
        const moved = error instanceof ScriptFailure && error.code === 'moved';
        if (!moved || attempt === RAISE_ATTEMPTS) throw translateFailure(ssh.name, error);
        seen = error.message;
      }
    }
  }

  /** Runs a script that calls `lock_behind_fence` before it acts. */
  async change(body: string, variables: Variables): Promise<Sections> {
    try {
      return await this.#run(body, variables);
    } catch (error) {
      throw translateFailure(this.ssh.name, error);
    }
  }

  #run(body: string, variables: Variables): Promise<Sections> {
    const fence = { FENCE: formatFence(this.fence), EPOCH: this.fence.epoch };
    return runScript(this.ssh, `${lockScript}\n${body}`, { ...variables, ...fence });
  }
}
