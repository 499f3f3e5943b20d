import { readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { requireProgram } from '#embedded/locate';
import { publicKeyOf } from '#embedded/ssh-keys';
import type { SshHost } from '#embedded/sshd';
import type { TestFleet } from '#test/support/fleet';

export interface OpenSsh {
  args: string[];
  env: NodeJS.ProcessEnv;
}

export async function hostKeyOf({ dir }: TestFleet): Promise<string> {
  return publicKeyOf(await readFile(join(dir, 'ssh/host_key'), 'utf8'));
}

/** How to run the system's `ssh` so that it knows these hosts by name, and nothing of the user's. */
export async function configureOpenSsh(
  fleet: TestFleet,
  hosts: SshHost[],
  port = fleet.sshd.port,
): Promise<OpenSsh> {
  const { dir, sshd } = fleet;
  const config = [
    'HostName 127.0.0.1',
    `Port ${port}`,
    `User ${sshd.user}`,
    'IdentitiesOnly yes',
    'IdentityAgent none',
    `UserKnownHostsFile "${dir}/known_hosts"`,
    'GlobalKnownHostsFile /dev/null',
    'StrictHostKeyChecking yes',
    'UpdateHostKeys no',
    'BatchMode yes',
    'ExitOnForwardFailure yes',
    'LogLevel ERROR',
    // What ssh2 chooses. Both are faster than OpenSSH's defaults.
    'Ciphers aes128-gcm@openssh.com',
    'KexAlgorithms curve25519-sha256',
    ...hosts.flatMap(({ name, keyPath }) => [`Host ${name}`, `IdentityFile "${keyPath}"`]),
  ];
  await writeFile(join(dir, 'ssh_config'), `${config.join('\n')}\n`);
  await writeFile(join(dir, 'known_hosts'), `[127.0.0.1]:${port} ${await hostKeyOf(fleet)}\n`);
  // An OpenSSH that Drover installed has its client beside its server.
  const PATH = `${process.env.PATH}:${dirname((await requireProgram('sshd')).path)}`;
  return { args: ['-F', join(dir, 'ssh_config')], env: { PATH, HOME: dir } };
}
