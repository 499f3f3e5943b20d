import type { Command } from 'commander';
import type { Check } from '#api/diagnosis';
import { Rest } from '#cli/client/rest';
import { type Columns, note, Output } from '#cli/terminal/output';
import { safeJson, safeText } from '#cli/terminal/text';
import { HOST_WORK } from '#client/client';
import { addCommand, examples, type JsonOption, upTo } from './options.ts';

const FOLLOW_TIMEOUT_MS = 25 * 60 * 60_000;

const COLUMNS: Columns<Check> = {
  CHECK: (check) => check.name,
  STATUS: (check) => check.status,
  DETAIL: (check) => check.detail,
};

async function doctor(name: string | undefined, options: JsonOption) {
  const rest = await Rest.connect();
  const diagnosis = await (name === undefined
    ? rest.request('GET /v1/doctor', HOST_WORK)
    : rest.request('GET /v1/hosts/{name}/doctor', { ...HOST_WORK, params: { name } }));
  new Output(options).list(diagnosis, diagnosis.checks, COLUMNS, '');
  for (const { name, fix } of diagnosis.checks) if (fix) note(`${name}: ${fix}`);
  if (!diagnosis.ok) process.exitCode = 1;
}

async function logs(name: string, options: JsonOption & { lines?: number; follow?: boolean }) {
  const { lines, follow, json } = options;
  const print = (line: string): void =>
    void process.stdout.write(`${json ? safeJson({ line }) : safeText(line)}\n`);
  const events = (await Rest.connect()).events('GET /v1/hosts/{name}/logs', {
    params: { name },
    query: { lines, follow },
    timeoutMs: follow ? FOLLOW_TIMEOUT_MS : HOST_WORK.timeoutMs,
  });
  // Unlike plain text, events say why a log was cut short, and keep a quiet one open.
  for await (const { data } of events) if (data) print((JSON.parse(data) as { line: string }).line);
  if (follow) note(`The log of ${name} has stopped coming. Run the command again to go on.`);
  if (follow) process.exitCode = 1;
}

async function installService(name: string, options: JsonOption) {
  const rest = await Rest.connect();
  const installed = await rest.request('POST /v1/hosts/{name}/service', {
    ...HOST_WORK,
    params: { name },
  });
  const next = `\`drover host restart ${name}\` moves the hub under it.`;
  new Output(options).result(installed, `Wrote ${installed.file}. ${next}`);
  for (const warning of installed.warnings) note(`Warning: ${warning}`);
}

export function addDoctorCommand(program: Command): void {
  addCommand(program, 'doctor', "check Drover's stores, replicas and jobs; exit 1 on trouble")
    .addHelpText('after', examples('drover doctor'))
    .action((options: JsonOption) => doctor(undefined, options));
}

export function addHostDiagnosisCommands(host: Command): void {
  addCommand(host, 'doctor <name>', 'find the first broken link to the hub, and its fix')
    .addHelpText('after', examples('drover host doctor build-1'))
    .action(doctor);
  addCommand(host, 'logs <name>', "show the hub's log, with tokens removed")
    .option('-n, --lines <count>', 'how many of its last lines (default: 200)', upTo(10_000))
    .option('-f, --follow', 'keep printing new lines')
    .addHelpText('after', examples('drover host logs build-1 -n 50 --follow'))
    .action(logs);
  const service = host.command('service').description('run a hub under systemd or launchd');
  addCommand(service, 'install <name>', 'write and enable a user service for the hub')
    .addHelpText('after', examples('drover host service install build-1'))
    .action(installService);
}
