import { type Command, Option } from 'commander';
import type { ScheduleAction, ScheduleView } from '#api/schedules';
import { Rest } from '#cli/client/rest';
import { note, Output } from '#cli/terminal/output';
import { addCommand, examples, type JsonOption, repeated, seconds, someLabels } from './options.ts';
import { addPaceOptions, paceFieldsOf, type PaceOptions } from './rollout-options.ts';
import { textToSend } from './session-run.ts';

interface Options extends JsonOption {
  name?: string;
  cron?: string;
  at?: string;
  in?: number;
  timeZone?: string;
  grace?: number;
  selector?: string;
}

interface PromptOptions extends Options {
  host?: string;
  cwd?: string;
  harness?: string;
  model?: string;
  nonInteractive?: boolean;
  keep?: boolean;
  timeout?: number;
}

export function describeNext({ state, nextAt, timeZone }: ScheduleView): string {
  if (nextAt === undefined) return state === 'done' ? 'Its time has passed.' : 'It is paused.';
  const local = new Date(nextAt).toLocaleString('sv-SE', { timeZone });
  return `It fires next at ${local} ${timeZone}.`;
}

async function create(options: Options, action: ScheduleAction) {
  const { name, cron, at, in: inSec, timeZone, grace: graceSec } = options;
  const body = { name, cron, at, inSec, timeZone, graceSec, action };
  const rest = await Rest.connect();
  const { selector } = options;
  const { hosts } = await rest.request('GET /v1/hosts', { query: { selector } });
  const schedule = await rest.request('POST /v1/schedules', { body });
  new Output(options).result(schedule, schedule.id);
  note(describeNext(schedule));
  if (selector && hosts.every(({ removed }) => removed))
    note(`No host matches ${selector} at present.`);
}

async function createPrompt(words: string[], options: PromptOptions) {
  const { host, selector, cwd, harness, model, nonInteractive, keep, timeout } = options;
  const where = { host, selector, cwd, harness, model, nonInteractive };
  const prompt = { ...where, keep, timeoutSec: timeout, text: await textToSend(words) };
  await create(options, { prompt });
}

function createPush(options: Options & { host?: string[]; provider?: string[] }) {
  const { host: hosts, selector, provider: providers } = options;
  return create(options, { push: { hosts, selector, providers } });
}

function createRollout(options: Options & PaceOptions & { release: string; replace?: boolean }) {
  const { release, selector, replace } = options;
  return create(options, { rollout: { ...paceFieldsOf(options), release, selector, replace } });
}

function createRestart(options: Options & PaceOptions) {
  return create(options, { restart: { ...paceFieldsOf(options), selector: options.selector } });
}

export function addScheduleCreateCommands(schedule: Command): void {
  const parent = schedule.command('create').description('schedule an action, and print its id');
  const creating = (kind: string, summary: string, ...uses: string[]): Command =>
    addCommand(parent, kind, summary)
      .option('--cron <expression>', 'regularly, as in "30 3 * * mon-fri" or @daily')
      .option('--at <time>', 'once, as in "2027-03-02 09:00"')
      .option('--in <duration>', 'once, this long from now', seconds)
      .option('--time-zone <zone>', 'for --cron and --at, as in Europe/Berlin (default: UTC)')
      .option('--grace <duration>', 'how late a firing may still begin (default: 1h)', seconds)
      .option('--name <name>', 'stands for its id in other commands')
      .addHelpText('after', examples(...uses.map((use) => `drover schedule create ${kind} ${use}`)))
      .hook('preAction', (command) => {
        const { cron, at, in: later } = command.opts<Options>();
        if ([cron, at, later].filter((when) => when !== undefined).length !== 1)
          command.error('error: give one of --cron, --at and --in');
      });

  creating(
    'prompt',
    'run a turn in a new session',
    '--name nightly --cron "30 3 * * *" --selector pool=ci --cwd /srv/app -- make test',
    '--in 2h --host build-1 --harness claude "Review the open pull requests"',
  )
    .argument('[text...]', 'what to send (default: standard input)')
    .addOption(
      new Option('--host <name>', 'where (default: the default host)').conflicts('selector'),
    )
    .option('--selector <labels>', 'on the least busy host with these labels', someLabels)
    .option(
      '--cwd <dir>',
      "absolute, from ~, or from the default: the host's first --root, or its home",
    )
    .option('--harness <harness>', "what runs the turn (default: the hub's choice)")
    .option('--model <model>', "an agent's model (default: the agent's choice)")
    .option('--non-interactive', "deny an agent's requests for approval, rather than wait")
    .option('--keep', "leave the session's process running afterwards")
    .option('--timeout <duration>', 'interrupt the turn after this long (default: 1d)', seconds)
    .action(createPrompt);
  creating('push', "push the vault's keys to hosts", '--cron @daily --selector env=prod')
    .addOption(
      new Option('--host <name>', 'may be repeated (default: every attached host)')
        .argParser(repeated)
        .conflicts('selector'),
    )
    .option('--selector <labels>', 'only hosts with all these labels', someLabels)
    .option('--provider <name>', 'may be repeated (default: every key)', repeated)
    .action(createPush);
  const rolling = (kind: string, summary: string, use: string): Command =>
    addPaceOptions(
      creating(kind, summary, use).option(
        '--selector <labels>',
        'only hosts with these labels',
        someLabels,
      ),
    );
  rolling(
    'rollout',
    'roll a release out, with nobody to confirm it',
    '--at "2027-03-02 04:00" --release 1.5.0 --selector env=prod --soak 10m',
  )
    .requiredOption('--release <version>', 'the release')
    .option('--replace', 'allow another family of hub, or a protocol Drover cannot relay')
    .action(createRollout);
  rolling(
    'restart',
    'restart hubs, canaries first',
    '--cron "0 4 * * sun" --batch 2 --drain',
  ).action(createRestart);
}
