import { splitLines } from '#appwire/lines';
import type { SshPool } from '#ssh/pool';
import { type Inspection, locationVariables } from './inspect.ts';
import log from './scripts/log.sh?raw';
import showScript from './scripts/show-log.sh?raw';
import supervisors from './scripts/supervisors.sh?raw';
import { commandFailed, startScript } from './shell.ts';
import { supervisorVariables } from './supervisor.ts';

const MAX_LINE_BYTES = 1024 * 1024;

/** The host removes its hub's own token. This catches earlier ones, and keys. */
export function withoutSecrets(text: string): string {
  return text
    .replace(/(token["']?\s*[=:]\s*["']?|\/auth\/|Bearer\s+)[\w.~+/=-]{8,}/gi, '$1[gone]')
    .replace(/\b(sk-|AIza)[\w-]{16,}/g, '[gone]');
}

/** Yields the log in whole lines. A follower ends when the pool is closed. */
export async function* readHubLog(
  ssh: SshPool,
  seen: Inspection,
  { lines, follow }: { lines: number; follow: boolean },
): AsyncIterable<string> {
  const { channel } = await startScript(ssh, [supervisors, log, showScript].join('\n'), {
    ...locationVariables(seen.location),
    ...supervisorVariables(seen.supervisor),
    HUB_PID: seen.process?.pid,
    HUB_STATE_ROOT: seen.endpoint?.hub_state_root,
    COUNT: lines,
    FOLLOW: follow ? 'yes' : '',
  });
  let text = '';
  const feed = splitLines((line) => (text += `${withoutSecrets(line)}\n`), MAX_LINE_BYTES);
  for await (const chunk of channel as AsyncIterable<Buffer>) {
    try {
      feed(chunk);
    } catch {
      throw commandFailed(ssh.name, `its log has a line of more than ${MAX_LINE_BYTES} bytes`);
    }
    if (text) yield text;
    text = '';
  }
}
