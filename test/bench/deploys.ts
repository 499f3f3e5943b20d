// Uploads and whole deploys, beside Ansible and parallel `ssh`.
import { Command, Option } from 'commander';
import type { SshHost } from '#embedded/sshd';
import { openDatabase } from '#store/database';
import { TestFleet } from '#test/support/fleet';
import { Ansible } from './ansible.ts';
import { deployRace } from './deploy-race.ts';
import { configureOpenSsh } from './open-ssh.ts';
import { runBenchmark, wholeNumber } from './program.ts';
import { runRace } from './race.ts';
import { describeMachine, median, summarize, table } from './report.ts';
import { measureSlowLink } from './slow-link.ts';
import { uploadRace } from './upload-race.ts';

const options = new Command('npm run bench -- deploys')
  .description('Compare uploads and deploys with Ansible and parallel ssh')
  .addOption(
    new Option('--scenario <name>', 'run only this one').choices(['upload', 'deploy', 'link']),
  )
  .option('--hosts <count>', 'hosts', wholeNumber(1, 50), 20)
  .option('--megabytes <size>', 'size of the upload', wholeNumber(1, 100), 10)
  .option('--latency <ms>', 'round trip of the slow link', wholeNumber(10, 1000), 100)
  .option('--rounds <count>', 'rounds after the warm-up', wholeNumber(1, 10), 3)
  .parse(process.argv.slice(3), { from: 'user' })
  .opts<{ scenario?: string; hosts: number; megabytes: number; latency: number; rounds: number }>();

const fleet = new TestFleet({ replicas: 0, release: null });

async function makeHosts(make: (n: number) => Promise<SshHost>): Promise<SshHost[]> {
  const hosts: SshHost[] = [];
  for (let n = 1; n <= options.hosts; n++) hosts.push(await make(n));
  return hosts;
}

/** A ratio within one round cancels what else the machine was doing then. */
function ratio(label: string, times: number[], others: number[], bound?: string, limit = 0) {
  const ratios = times.map((seconds, round) => seconds / others[round]!);
  const isMet = bound === 'at least' ? median(ratios) >= limit : median(ratios) <= limit;
  return [
    label,
    summarize(ratios),
    ...(bound ? [`${bound} ${limit}`, isMet ? 'yes' : 'no'] : ['', '']),
  ];
}

async function measure(): Promise<string> {
  const machine = describeMachine();
  const { scenario, megabytes, rounds } = options;
  await fleet.start();
  const hosts = await makeHosts((n) => fleet.newMachine(`peer-${n}`));
  const ssh = await configureOpenSsh(fleet, hosts);
  const ansible = await Ansible.prepare(fleet.dir, ssh, hosts);
  const times: string[][] = [];
  const ratios: string[][] = [];
  const runs = (name: string): boolean => (scenario ?? name) === name;

  if (runs('upload')) {
    const db = openDatabase(fleet.postgres.url);
    const race = uploadRace({ fleet, db, hosts, ssh, ansible, bytes: megabytes * 1e6 });
    const took = await runRace(race, rounds).finally(() => db.destroy());
    const { Drover: drover = [], ssh: bySsh = [], Ansible: byAnsible = [] } = took;
    times.push([
      `Upload and checksum of ${megabytes} MB`,
      ...[bySsh, byAnsible, drover].map(summarize),
    ]);
    ratios.push(
      ratio('Upload: Ansible / Drover', byAnsible, drover, 'at least', 5),
      ratio('Upload: Drover / `ssh`', drover, bySsh, 'at most', 1.25),
    );
  }
  if (scenario !== 'upload') await fleet.startReplica();
  if (runs('deploy')) {
    const own = await makeHosts(() => fleet.addHost());
    const took = await runRace(deployRace(fleet, ansible, { drover: own, ansible: hosts }), rounds);
    const { Drover: drover = [], Ansible: byAnsible = [] } = took;
    times.push(['A whole deploy', '', ...[byAnsible, drover].map(summarize)]);
    ratios.push(ratio('Deploy: Ansible / Drover', byAnsible, drover, 'at least', 2));
  }
  return [
    `${machine} Rounds: ${rounds}. Peer: ${await ansible.describe()}.`,
    ...(times.length > 0
      ? [
          table(
            [`Seconds for ${options.hosts} hosts`, 'Parallel `ssh`', 'Ansible', 'Drover'],
            times,
          ),
          table(['Times', 'Ratio', 'Target', 'Met'], ratios),
        ]
      : []),
    ...(runs('link') ? [await measureSlowLink(fleet, options.latency, rounds)] : []),
  ].join('\n\n');
}

await runBenchmark([fleet], measure);
