// Ansible, tuned as its manual advises for speed, on hosts of the benchmark's own.
import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { stringify } from 'yaml';
import { run } from '#embedded/run';
import { findOnPath } from '#embedded/search-path';
import type { SshHost } from '#embedded/sshd';
import { condaPrograms } from '#test/support/conda';
import { debianProgram } from '#test/support/debian';
import type { OpenSsh } from './open-ssh.ts';

const FORKS = 20;
const SYSTEM_PYTHON = '/usr/bin/python3';
const PLAY_DEADLINE_MS = 10 * 60_000;

interface Build {
  origin: string;
  program: string;
  /** The hosts run it too. */
  python: string;
  env: NodeJS.ProcessEnv;
}

async function findBuild(): Promise<Build> {
  if (!existsSync(SYSTEM_PYTHON) || !(await findOnPath('apt-get'))) {
    const bin = await condaPrograms('ansible-core=2.20');
    const [program, python] = [join(bin, 'ansible-playbook'), join(bin, 'python3')];
    return { origin: "conda-forge's build", program, python, env: {} };
  }
  const program = await debianProgram('ansible-playbook', 'ansible-core');
  const PYTHONPATH = join(dirname(program), 'usr/lib/python3/dist-packages');
  return existsSync(PYTHONPATH)
    ? { origin: "Debian's build", program, python: SYSTEM_PYTHON, env: { PYTHONPATH } }
    : { origin: `installed as ${program}`, program, python: SYSTEM_PYTHON, env: {} };
}

export class Ansible {
  private constructor(
    private readonly dir: string,
    private readonly build: Build,
    private readonly env: NodeJS.ProcessEnv,
  ) {}

  static async prepare(dir: string, ssh: OpenSsh, hosts: SshHost[]): Promise<Ansible> {
    const build = await findBuild();
    // Its default for temporary files is in the account's real home.
    const variables = ({ home }: SshHost) => ({ home, ansible_remote_tmp: join(home, 'tmp') });
    const all = {
      hosts: Object.fromEntries(hosts.map((host) => [host.name, variables(host)])),
      vars: { ansible_python_interpreter: build.python },
    };
    await writeFile(join(dir, 'inventory.yml'), stringify({ all }));
    const config = `[defaults]
inventory = ${join(dir, 'inventory.yml')}
forks = ${FORKS}
timeout = 60
internal_poll_interval = 0.01
[ssh_connection]
pipelining = true
transfer_method = sftp
ssh_args = ${ssh.args.join(' ')} -o ControlMaster=auto -o ControlPersist=10m
control_path_dir = ${join(dir, 'cp')}
`;
    const ANSIBLE_CONFIG = join(dir, 'ansible.cfg');
    await writeFile(ANSIBLE_CONFIG, config);
    return new Ansible(dir, build, { ...ssh.env, ...build.env, LC_ALL: 'C.UTF-8', ANSIBLE_CONFIG });
  }

  async describe(): Promise<string> {
    const version = /core ([\d.]+)/.exec(await this.#run('--version'))?.[1];
    return `ansible-core ${version}, ${this.build.origin}`;
  }

  /** Fails unless every host succeeds. */
  async play(tasks: object[]): Promise<void> {
    const path = join(this.dir, 'playbook.yml');
    await writeFile(path, stringify([{ hosts: 'all', gather_facts: false, tasks }]));
    await this.#run(path);
  }

  #run(argument: string): Promise<string> {
    const options = { env: this.env, cwd: this.dir, timeoutMs: PLAY_DEADLINE_MS };
    return run([this.build.program, argument], options);
  }
}
