// A new build of the bundled hub on every host: upload, check, swap, restart and health check.
import { createHash } from 'node:crypto';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { SshHost } from '#embedded/sshd';
import { hubPath, hubRecord, installedDigest, type TestFleet } from '#test/support/fleet';
import type { Ansible } from './ansible.ts';
import type { Race } from './race.ts';

const WAIT_SEC = 300;
const HUB = '{{ home }}/.local/bin/evener';

/** A process that has ended has no command line, even before it is reaped. */
const RESTART = `
pid=$(grep -so '"pid": *[0-9]*' "$HOME/.local/state/evener/hub-endpoint.json" | tr -dc 0-9)
if [ -n "$pid" ]; then
  kill "$pid"
  while grep -qs . "/proc/$pid/cmdline"; do sleep 0.05; done
fi
setsid "${HUB}" hub </dev/null >"$HOME/hub.log" 2>&1 &
`;

interface Work {
  version: string;
  path: string;
  digest: string;
}

/** In as few tasks as will do, since each costs Ansible a Python process on every host. */
function playbook({ version, path }: Work): object[] {
  const validate = '%s launch-check --json';
  return [
    { copy: { src: path, dest: HUB, mode: '0755', backup: true, validate } },
    { shell: { cmd: RESTART } },
    {
      command: { argv: [HUB, 'hub', 'endpoint', '--json'] },
      register: 'endpoint',
      until: `(endpoint.stdout | from_json).get('running', {}).get('version') == '${version}'`,
      retries: 30,
      delay: 1,
    },
  ];
}

export async function awaitDeploy({ api }: TestFleet, { id }: { id: string }): Promise<void> {
  const { host, state, result } = await api.get(`/v1/operations/${id}?waitSec=${WAIT_SEC}`);
  if (state !== 'complete')
    throw new Error(`the deploy to ${host} is ${state}. ${result?.message}`);
}

async function deployByDrover(fleet: TestFleet, { name }: SshHost, { version }: Work) {
  await awaitDeploy(fleet, await fleet.api.startDeploy(name, { version }));
}

/** Asks each hub itself, and not whoever deployed it. */
async function checkServing(hosts: SshHost[], { version, digest }: Work): Promise<void> {
  for (const host of hosts) {
    const response = await fetch(`${(await hubRecord(host)).loopback_url}/api/health`);
    const health = (await response.json()) as { version: string };
    if (health.version !== version || (await installedDigest(host)) !== digest) {
      throw new Error(`${host.name} does not serve ${version}`);
    }
  }
}

/** Each has hosts of its own, because Drover would start a hub that Ansible had just stopped. */
export function deployRace(
  fleet: TestFleet,
  ansible: Ansible,
  hosts: { drover: SshHost[]; ansible: SshHost[] },
  versionPrefix = 'round',
): Race<Work> {
  return {
    name: 'deploy',
    async prepare(round) {
      for (const host of hosts.ansible) await mkdir(dirname(hubPath(host)), { recursive: true });
      const [version, path] = [`${versionPrefix}-${round}`, join(fleet.dir, 'release')];
      const built = await readFile(new URL('../../dist/hub.cjs', import.meta.url), 'utf8');
      const file = Buffer.from(
        built.replace(/(?<=^const HUB_BUILD_VERSION = ).*/m, `"${version}";`),
      );
      await writeFile(path, file);
      await fleet.api.post(`/v1/releases?version=${version}&family=drover&platform=any`, file);
      return { version, path, digest: createHash('sha256').update(file).digest('hex') };
    },
    entrants: {
      Drover: {
        run: (work) => Promise.all(hosts.drover.map((host) => deployByDrover(fleet, host, work))),
        check: (work) => checkServing(hosts.drover, work),
      },
      Ansible: {
        run: (work) => ansible.play(playbook(work)),
        check: (work) => checkServing(hosts.ansible, work),
      },
    },
  };
}
