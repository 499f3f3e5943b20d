import { DroverError } from '#api/error';
import { splitLines } from '#appwire/lines';
import { unreachable } from '#ssh/connect';
import type { SshPool } from '#ssh/pool';
import { type Inspection, locationVariables } from './inspect.ts';
import checkScript from './scripts/check-log.sh?raw';
import log from './scripts/log.sh?raw';
import showScript from './scripts/show-log.sh?raw';
import supervisors from './scripts/supervisors.sh?raw';
import { commandFailed, runScript, startScript, type Variables } from './shell.ts';
import { supervisorVariables } from './supervisor.ts';

const MAX_LINE_BYTES = 1024 * 1024;

/** The host removes its hub's own token. This catches earlier ones, and keys. */
export function withoutSecrets(text: string): string {
  return text
    .replace(/(token["']?\s*[=:]\s*["']?|\/auth\/|Bearer\s+)[\w.~+/=-]{8,}/gi, '$1[gone]')
    .replace(/\b(sk-|AIza)[\w-]{16,}/g, '[gone]');
}

function logVariables(seen: Inspection): Variables {
  return {
    ...locationVariables(seen.location),
    ...supervisorVariables(seen.supervisor),
    HUB_PID: seen.process?.pid,
    HUB_STATE_ROOT: seen.endpoint?.hub_state_root,
  };
}

/** Throws if reading would show nothing, or an earlier hub's log. A follower may wait for a file. */
export async function checkHubLog(ssh: SshPool, seen: Inspection, follow: boolean): Promise<void> {
  const { name } = ssh;
  const found = await runScript(
    ssh,
    [supervisors, log, checkScript].join('\n'),
    logVariables(seen),
  );
  if (found.empty_journal) {
    throw new DroverError(
      'not_found',
      `The journal on ${name} has no lines of ${seen.supervisor?.service} that ${seen.user} may read.`,
      'If that unit has run, add the user to the group systemd-journal.',
    );
  }
  if (found.elsewhere) {
    throw new DroverError(
      'not_found',
      `The hub on ${name} keeps no log: its output goes to ${found.elsewhere.slice(0, 300)}.`,
      `After \`drover host restart ${name}\` it keeps one.`,
    );
  }
  if (found.missing && !follow) {
    throw new DroverError(
      'not_found',
      `${name} has no log at ${found.missing.slice(0, 4096)} that ${seen.user} may read.`,
      `\`drover host doctor ${name}\` shows whether a hub runs there.`,
    );
  }
}

/** Yields the log in whole lines. A follower ends when the pool is closed. */
export async function* readHubLog(
  ssh: SshPool,
  seen: Inspection,
  { lines, follow }: { lines: number; follow: boolean },
): AsyncIterable<string> {
  const { channel, mark } = await startScript(ssh, [supervisors, log, showScript].join('\n'), {
    ...logVariables(seen),
    COUNT: lines,
    FOLLOW: follow ? 'yes' : '',
  });
  let text = '';
  let isWhole = false;
  const feed = splitLines((line) => {
    if (line === mark) isWhole = true;
    else text += `${withoutSecrets(line)}\n`;
  }, MAX_LINE_BYTES);
  for await (const chunk of channel as AsyncIterable<Buffer>) {
    try {
      feed(chunk);
    } catch {
      throw commandFailed(ssh.name, `its log has a line of more than ${MAX_LINE_BYTES} bytes`);
    }
    if (text) yield text;
    text = '';
    if (isWhole) return;
  }
  if (!follow) throw unreachable(ssh.name, 'the connection was lost');
}
