// One sshd that stands in for many hosts: the key a client logs in with selects the host's HOME.
import { existsSync } from 'node:fs';
import { appendFile, mkdir, rm, symlink, writeFile } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { quote } from 'shlex';
import { remembered, rememberedPort, waitUntilVacant } from './endpoint.ts';
import { SetupError } from './errors.ts';
import { requireProgram } from './locate.ts';
import { makePrivateDir } from './ownership.ts';
import { LOOPBACK } from './ports.ts';
import { entriesOf, SYSTEM_PATH } from './search-path.ts';
import { startServerProcess } from './server-process.ts';
import { loginAccount } from './sshd-account.ts';
import { sshdConfig } from './sshd-config.ts';
import { sweepHosts } from './sshd-sweep.ts';
import { fingerprintOf, generatePrivateKey, publicKeyOf } from './ssh-keys.ts';

const HOST_NAME = /^\w[\w.-]*$/;
/** Special in sshd_config, authorized_keys, passwd or PATH. */
const UNQUOTABLE = /["\\%:\n]/;

export interface SshHost {
  name: string;
  /** `127.0.0.1:port` */
  address: string;
  user: string;
  /** A private key that logs in to this host. */
  keyPath: string;
  home: string;
}

export interface Sshd {
  readonly port: number;
  readonly user: string;
  /** `SHA256:…` of the key now in use. */
  readonly hostKeyFingerprint: string;
  /** `publicKey` logs in to this host as well. A key can belong to one host only. */
  addHost(this: void, name: string, options?: { publicKey?: string }): Promise<SshHost>;
  /** Returns the new key's fingerprint. Open connections stay open. */
  rotateHostKey(this: void): Promise<string>;
  /** Also ends every session, and every process that was started on a host. */
  stop(this: void): Promise<void>;
}

export interface SshdOptions {
  /** Lines of sshd_config that override the defaults. */
  config?: readonly string[];
}

/** The same `dir` gives the same port, host key, and keys and homes for hosts added again. */
export async function startSshd(dir: string, options: SshdOptions = {}): Promise<Sshd> {
  if (UNQUOTABLE.test(resolve(dir))) {
    throw new SetupError(`sshd cannot work in ${resolve(dir)}. Use a path without " \\ % or :.`);
  }
  const program = await requireProgram('sshd');
  const root = await makePrivateDir(dir);
  const port = await rememberedPort(root);
  await waitUntilVacant(root, { port });

  const homesDir = await makePrivateDir(join(root, 'hosts'));
  const keysDir = await makePrivateDir(join(root, 'keys'));
  const hostKeyFile = join(root, 'host_key');
  const authorizedKeysFile = join(root, 'authorized_keys');
  const configFile = join(root, 'sshd_config');
  const loadHostKey = async (): Promise<string> =>
    fingerprintOf(await remembered(hostKeyFile, generatePrivateKey));

  let fingerprint = await loadHostKey();
  const path = await makeHostPath(join(root, 'bin'));
  const overrides = options.config ?? [];
  await writeFile(authorizedKeysFile, '', { mode: 0o600 });
  await writeFile(
    configFile,
    sshdConfig({ program, port, hostKeyFile, authorizedKeysFile, path, overrides }),
  );
  const account = await loginAccount(root, program);
  const server = await startServerProcess({
    name: 'sshd',
    command: account.wrap([program.path, '-D', '-e', '-f', configFile]),
    options: { cwd: '/', env: program.env },
    logFile: join(root, 'sshd.log'),
    readyLine: /Server listening on/,
    stopScript: sweepHosts(homesDir),
  });

  const hostByKey = new Map<string, string>();
  async function authorize(publicKey: string, name: string): Promise<void> {
    const holder = hostByKey.get(publicKey) ?? name;
    if (holder !== name) {
      throw new SetupError(`That key already logs in to ${holder}. Give ${name} another key.`);
    }
    hostByKey.set(publicKey, name);
    const line = `environment="HOME=${join(homesDir, name)}" ${publicKey}\n`;
    await appendFile(authorizedKeysFile, line);
  }

  return {
    port,
    user: account.user,
    get hostKeyFingerprint() {
      return fingerprint;
    },
    async addHost(name, { publicKey } = {}) {
      if (!HOST_NAME.test(name)) {
        throw new SetupError(
          `"${name}" cannot name a host. Use letters, digits, ".", "_" and "-".`,
        );
      }
      const home = await makePrivateDir(join(homesDir, name));
      // A login shell would otherwise bring back the system's PATH, and any `evener` on it.
      await remembered(join(home, '.profile'), () => `PATH=${quote(path)}\n`);
      const configDir = await makePrivateDir(join(home, '.config/evener'));
      await remembered(join(configDir, 'hub.toml'), () => `addr = "${LOOPBACK}:0"\n`);
      const keyPath = join(keysDir, name);
      if (publicKey !== undefined) await authorize(publicKeyOf(publicKey), name);
      await authorize(publicKeyOf(await remembered(keyPath, generatePrivateKey)), name);
      return { name, address: `${LOOPBACK}:${port}`, user: account.user, keyPath, home };
    },
    async rotateHostKey() {
      await rm(hostKeyFile);
      fingerprint = await loadHostKey();
      await server.reload();
      return fingerprint;
    },
    stop: () => server.stop(),
  };
}

/** A PATH with this Node and the system's tools, but not an `evener` that the user installed. */
async function makeHostPath(binDir: string): Promise<string> {
  await rm(binDir, { recursive: true, force: true });
  await mkdir(binDir);
  await symlink(process.execPath, join(binDir, 'node'));
  if (!SYSTEM_PATH.some((dir) => existsSync(join(dir, 'evener')))) {
    return [binDir, ...SYSTEM_PATH].join(':');
  }
  const taken = new Set(['node', 'evener']);
  for (const tool of (await Promise.all(SYSTEM_PATH.map((dir) => entriesOf(dir)))).flat()) {
    if (!taken.has(basename(tool))) await symlink(tool, join(binDir, basename(tool)));
    taken.add(basename(tool));
  }
  return binDir;
}
