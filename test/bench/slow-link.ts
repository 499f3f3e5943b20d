// One host at the end of a slow link: attach, plan and deploy, beside the playbook.
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { TestFleet } from '#test/support/fleet';
import { Ansible } from './ansible.ts';
import { awaitDeploy, deployRace } from './deploy-race.ts';
import { configureOpenSsh } from './open-ssh.ts';
import { secondsOf } from './program.ts';
import { formatNumber, median, summarize, table } from './report.ts';

/** A loopback proxy that delays every byte by half a round trip, and limits nothing else. */
class SlowLink {
  roundTripMs = 0;
  logins = 0;
  readonly #listener = createServer({ noDelay: true, allowHalfOpen: true });

  constructor(targetPort: number) {
    this.#listener.unref().on('connection', (client) => {
      this.logins += 1;
      const options = { port: targetPort, host: '127.0.0.1', noDelay: true, allowHalfOpen: true };
      const server = connect(options);
      // TCP's own handshake takes a round trip, which loopback leaves out.
      const connectedAt = performance.now() + this.roundTripMs;
      this.#carry(client, server, connectedAt);
      this.#carry(server, client, connectedAt);
    });
  }

  async listen(): Promise<number> {
    await once(this.#listener.listen(0, '127.0.0.1'), 'listening');
    return (this.#listener.address() as AddressInfo).port;
  }

  #carry(from: Socket, to: Socket, notBefore: number): void {
    let queue = Promise.resolve();
    const later = (deliver: () => unknown): void => {
      const dueAt = Math.max(performance.now(), notBefore) + this.roundTripMs / 2;
      queue = queue.then(async () => {
        if (dueAt > performance.now()) await sleep(dueAt - performance.now());
        deliver();
      });
    };
    from.on('data', (chunk) => later(() => to.write(chunk)));
    from.on('end', () => later(() => to.end()));
    from.on('error', () => later(() => to.destroy()));
  }
}

interface Cost {
  seconds: number;
  logins: number;
}

/** Each round runs with and without the delay. The difference gives the number of round trips. */
export async function measureSlowLink(fleet: TestFleet, roundTripMs: number, rounds: number) {
  const link = new SlowLink(fleet.sshd.port);
  const port = await link.listen();
  const peers = [await fleet.newMachine('distant-peer')];
  const ssh = await configureOpenSsh(fleet, peers, port);
  const ansible = await Ansible.prepare(fleet.dir, ssh, peers);
  const warmUp = deployRace(fleet, ansible, { drover: [], ansible: peers }, 'link');
  await warmUp.entrants.Ansible!.run(await warmUp.prepare(0));
  let passes = 0;

  async function costOf(work: () => Promise<unknown>): Promise<Cost> {
    const before = link.logins;
    return { seconds: await secondsOf(work), logins: link.logins - before };
  }

  async function pass(delayMs: number): Promise<Record<string, Cost>> {
    link.roundTripMs = delayMs;
    const host = await fleet.addHost(undefined, { address: `127.0.0.1:${port}` });
    const path = `/v1/hosts/${host.name}`;
    const { entrants, ...race } = deployRace(
      fleet,
      ansible,
      { drover: [host], ansible: peers },
      'link',
    );
    const work = await race.prepare(++passes);
    let token = '';

    const attach = await costOf(() => fleet.api.post(`${path}/attach`));
    const playbook = await costOf(() => entrants.Ansible!.run(work));
    const plan = await costOf(async () => {
      ({ token } = await fleet.api.post(`${path}/plan`, { version: work.version }));
    });
    const deploy = await costOf(async () =>
      awaitDeploy(fleet, await fleet.api.post(`${path}/deploy`, { token })),
    );
    for (const entrant of Object.values(entrants)) await entrant.check(work);
    return {
      'Attach, with a first install': attach,
      Plan: plan,
      Deploy: deploy,
      'Plan and deploy': {
        seconds: plan.seconds + deploy.seconds,
        logins: plan.logins + deploy.logins,
      },
      'The playbook, already logged in': playbook,
    };
  }

  const results: Record<'fast' | 'slow', Record<string, Cost>>[] = [];
  for (let round = 1; round <= rounds; round++) {
    results.push({ fast: await pass(0), slow: await pass(roundTripMs) });
    console.error(`slow link: round ${round} of ${rounds} is done`);
  }
  const rows = Object.keys(results[0]!.slow).map((step) => {
    const pairs = results.map(({ fast, slow }) => ({ fast: fast[step]!, slow: slow[step]! }));
    const trips = pairs.map(
      ({ fast, slow }) => ((slow.seconds - fast.seconds) * 1000) / roundTripMs,
    );
    return [
      step,
      summarize(pairs.map(({ fast }) => fast.seconds)),
      summarize(pairs.map(({ slow }) => slow.seconds)),
      String(Math.round(median(trips))),
      formatNumber(median(pairs.map(({ slow }) => slow.logins))),
    ];
  });
  const heads = [
    'Seconds without delay',
    `Seconds at ${roundTripMs} ms`,
    'Round trips',
    'New logins',
  ];
  return table(['One host', ...heads], rows);
}
