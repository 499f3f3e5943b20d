import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { invalidRequest } from '#api/error';
import { note } from '#cli/terminal/output';

const BARE_NAME = /^\w[\w.-]*$/;
const SSH_TIMEOUT_MS = 10_000;

/** What ssh would use to reach `name`. It connects to nothing. */
async function settingsFor(name: string, configFile: string): Promise<Map<string, string>> {
  const options = { timeout: SSH_TIMEOUT_MS };
  const { stdout } = await promisify(execFile)('ssh', ['-G', '-F', configFile, name], options);
  return new Map(
    [...stdout.matchAll(/^(\w+) (.*)$/gm)].map(([, key = '', set = '']) => [key, set]),
  );
}

/** Replicas do not have the operator's `~/.ssh/config`, so an alias in it is resolved here. */
export async function resolveAlias(
  address: string,
  user: string | undefined,
): Promise<{ address: string; user?: string }> {
  const configFile = join(homedir(), '.ssh/config');
  if (!BARE_NAME.test(address) || !existsSync(configFile)) return { address, user };
  const [configured, plain] = await Promise.all([
    settingsFor(address, configFile),
    settingsFor(address, '/dev/null'),
  ]).catch((error: Error & { stderr?: string }) => {
    throw invalidRequest(
      `Cannot look ${address} up in ${configFile}: ${error.stderr?.trim() || error.message}`,
      'Give the address as user@host or host:port, which is taken as it is.',
    );
  });
  const differs = (key: string): boolean => configured.get(key) !== plain.get(key);
  if (differs('proxyjump') || differs('proxycommand')) {
    throw invalidRequest(
      `${configFile} reaches ${address} through a proxy, and Drover connects directly.`,
      'Give an address that the replicas can reach, as user@host or host:port.',
    );
  }
  if (!['hostname', 'port', 'user'].some(differs)) return { address, user };

  const hostname = configured.get('hostname') ?? address;
  const resolved = {
    address: `${hostname.includes(':') ? `[${hostname}]` : hostname}:${configured.get('port')}`,
    user: user ?? configured.get('user'),
  };
  note(`By ${configFile}, ${address} is ${resolved.user}@${resolved.address}.`);
  return resolved;
}
