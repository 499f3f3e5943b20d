// Three replicas and ten hosts, each host behind a proxy that a fault can break.
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { ensurePrograms } from '#embedded/programs';
import type { SshHost } from '#embedded/sshd';
import { Rpc } from '#test/support/clients';
import { TestFleet } from '#test/support/fleet';
import { Proxy } from '#test/support/proxy';
import { addTestRelease, DIES_AT_START, shadowProgram } from '#test/support/releases';
import type { Replica } from '#test/support/replica';
import type { Dice } from './dice.ts';
import { copyWithoutFence, type Safeguard, withoutDeduplication } from './sabotage.ts';

const REPLICAS = 3;
const HOSTS = 10;
/** Shorter than the default, so that a freeze of a few seconds outlasts it. */
export const LEASE_MS = 4000;
export const RELEASES = ['one', 'two', 'three', 'broken'];
export const WITNESS_LOG = 'witnessed';

/** Logs the epoch of each script that runs this program while it holds the host's lock. */
const witness = (program: string) => `
for claim in "$HOME"/.local/state/drover/lock/*."$PPID".*; do
  [ -d "$claim" ] && name=\${claim##*/} && echo "\${name%%.*} ${program} $*" >>"$HOME/${WITNESS_LOG}"
done
exec /bin/${program} "$@"`;

const built = (name: string): URL => new URL(name, import.meta.url);

export interface SoakHost extends SshHost {
  proxy: Proxy;
  /** When its hub was lately killed. */
  killedAt: number[];
}

export class Stage {
  readonly fleet = new TestFleet({
    replicas: 0,
    release: null,
    env: { DROVER_LEASE_MS: String(LEASE_MS), DROVER_RATE_LIMIT: '0' },
  });
  /** The first is never killed, so that its memory can be followed. */
  readonly replicas: Replica[] = [];
  readonly hosts: SoakHost[] = [];
  readonly digests = new Map<string, string>();
  readonly sockets = new Set<Rpc>();

  get probe(): string {
    return join(this.fleet.dir, 'probe');
  }

  async start(without: Safeguard | undefined): Promise<void> {
    const { fleet } = this;
    await ensurePrograms(['postgres', 'redis', 'sshd'], (line) => console.error(line));
    if (without === 'fence')
      fleet.options.program = await copyWithoutFence(fileURLToPath(built('unfenced')));
    await fleet.start();
    const probed = {
      NODE_OPTIONS: `--import=${built('probe.js').href}`,
      BENCH_PROBE_SOCKET: this.probe,
    };
    for (let index = 0; index < REPLICAS; index++)
      this.replicas.push(await fleet.startReplica(index === 0 ? probed : {}));
    for (const program of ['mv', 'rm']) await shadowProgram(fleet, program, witness(program));
    for (const version of RELEASES) {
      const { digest } = await addTestRelease(fleet, version, {
        prelude: version === 'broken' ? DIES_AT_START : '',
        edit: without === 'deduplication' ? withoutDeduplication : undefined,
      });
      this.digests.set(version, digest);
    }
    await fleet.api.ok('PUT', '/v1/target-release', { version: RELEASES[0] });
    for (let index = 0; index < HOSTS; index++) {
      const proxy = await Proxy.start(fleet.sshd.port);
      this.hosts.push({
        ...(await fleet.addHost(undefined, { address: proxy.address })),
        proxy,
        killedAt: [],
      });
    }
    await Promise.all(this.hosts.map(({ name }) => fleet.api.post(`/v1/hosts/${name}/attach`)));
  }

  /** As through a load balancer that knows nothing of the replicas' health. */
  api(dice: Dice) {
    return this.fleet.rest(dice.pick(this.replicas));
  }

  async connect(dice: Dice): Promise<Rpc> {
    const rpc = await Rpc.connect(dice.pick(this.replicas).url, this.fleet.token);
    this.sockets.add(rpc);
    void rpc.client.closed.then(() => this.sockets.delete(rpc));
    return rpc;
  }

  async stop(): Promise<void> {
    for (const { proxy } of this.hosts) proxy.close();
    if (this.fleet.dir) await this.fleet.stop();
  }
}
