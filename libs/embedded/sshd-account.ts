// The account that SSH clients log in as, which is always the caller's uid. Where the system's
// account files would stop sshd, it gets its own in a mount namespace, so nothing else sees them.
import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { SetupError } from './errors.ts';
import type { Program } from './locate.ts';
import { currentUid, isRoot, makePrivateDir } from './ownership.ts';
import { type Command, run, succeeds } from './run.ts';

const ROOT_NAMESPACE: Command = ['unshare', '--mount', '--propagation=slave'];
const USER_NAMESPACE: Command = ['unshare', '--map-root-user', '--mount'];

// $1 holds the account files; the rest is the command to run with them.
const USE_ACCOUNT_FILES = `
set -e
mount -n --bind "$1/passwd" /etc/passwd
[ ! -e /etc/shadow ] || mount -n --bind "$1/shadow" /etc/shadow
shift
`;

// Root's sshd needs an empty directory whose path is compiled in. To add one without writing to
// the parent, cover the parent with a tmpfs and mount its entries back from the working directory.
const ADD_EMPTY_DIRS = `
for wanted in /run/sshd /var/empty; do
  [ ! -d "$wanted" ] || continue
  parent=\${wanted%/*}
  cd "$parent"
  mount -n -t tmpfs -o mode=755 tmpfs "$parent"
  for entry in *; do
    if [ -L "$entry" ]; then cp -P "./$entry" "$parent/$entry"
    elif [ -d "$entry" ]; then
      mkdir "$parent/$entry"
      mount -n --no-canonicalize --rbind "./$entry" "$parent/$entry"
    fi
  done
  mkdir -m 755 "$wanted"
done
cd /
`;

export interface LoginAccount {
  user: string;
  /** Turns sshd's command line into one that runs with this account. */
  wrap(command: Command): Command;
}

export async function loginAccount(dir: string, sshd: Program): Promise<LoginAccount> {
  const uid = currentUid();
  const gid = process.getgid?.() ?? uid;
  const real = realAccount();
  const canLogIn = real !== undefined && !/\/(nologin|false)$/.test(real.shell ?? '');
  const wantsNamespace = isRoot() || !canLogIn;

  if (!wantsNamespace || !(await canUnshare(sshd))) {
    if (canLogIn) return { user: real.username, wrap: (command) => command };
    throw new SetupError(
      `The account with uid ${uid} has no login shell, which sshd needs. Use an account that has one.`,
    );
  }

  const user = real?.username ?? 'drover';
  const files = await makePrivateDir(join(dir, 'account'));
  const startDir = await makePrivateDir(join(files, 'home'));
  const passwd = [
    `${user}:*:${uid}:${gid}::${startDir}:/bin/sh`,
    'sshd:*:65533:65533::/nonexistent:/bin/false',
  ];
  await writeFile(join(files, 'passwd'), `${passwd.join('\n')}\n`);
  // No password, but not locked either: sshd refuses a locked account even a key.
  await writeFile(join(files, 'shadow'), `${user}:*:::::::\n`);

  const script = `${USE_ACCOUNT_FILES}${isRoot() ? ADD_EMPTY_DIRS : ''}exec "$@"`;
  // An ordinary user has to be root in the namespace to mount, then becomes that user again.
  const restoreUser = isRoot() ? [] : ['unshare', `--map-user=${uid}`, `--map-group=${gid}`];
  return {
    user,
    wrap: (command) => [
      ...namespace(),
      'sh',
      '-c',
      script,
      'sh',
      files,
      ...restoreUser,
      ...command,
    ],
  };
}

/**
 * Root without mount namespaces, as in a default container, has no private way to give sshd its
 * unprivileged account and empty directory. They are added as sshd's own package would add them.
 */
export async function prepareSystemForSshd(
  sshd: Program,
  say: (line: string) => void,
): Promise<void> {
  if (!isRoot() || process.platform !== 'linux' || (await canUnshare(sshd))) return;
  const { env } = sshd;
  const emptyDir = sshd.path === `${sshd.prefix}/bin/sshd` ? '/var/empty' : '/run/sshd';
  const steps: string[] = [];
  if (!(await succeeds(['id', 'sshd'], { env }))) {
    steps.push('useradd --system --no-create-home --shell /usr/sbin/nologin sshd');
  }
  if (!existsSync(emptyDir)) steps.push(`mkdir -m 755 ${emptyDir}`);
  if (steps.length === 0) return;

  const command = steps.join(' && ');
  say(`As root, sshd needs an account and an empty directory of its own. Running: ${command}`);
  await run(['/bin/sh', '-c', command], { env, label: 'That' }).catch((error: Error) => {
    throw new SetupError(`${error.message}\nRun this, then try again:\n  ${command}`);
  });
}

function namespace(): Command {
  return isRoot() ? ROOT_NAMESPACE : USER_NAMESPACE;
}

function canUnshare({ env }: Program): Promise<boolean> {
  const trialMount = ['mount', '-n', '--bind', '/etc/passwd', '/etc/passwd'];
  return succeeds([...namespace(), ...trialMount], { env });
}

function realAccount(): { username: string; shell: string | null } | undefined {
  try {
    return userInfo();
  } catch {
    // Containers often run under a uid that has no account.
    return undefined;
  }
}
