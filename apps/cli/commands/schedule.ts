import type { Command } from 'commander';
import type { FiringView, ScheduleView } from '#api/schedules';
import { Rest } from '#cli/client/rest';
import { type Columns, Output } from '#cli/terminal/output';
import { addCommand, examples, type JsonOption } from './options.ts';
import { addScheduleCreateCommands, describeNext } from './schedule-create.ts';

const COLUMNS: Columns<ScheduleView> = {
  ID: (schedule) => schedule.id,
  NAME: (schedule) => schedule.name,
  ACTION: (schedule) => schedule.kind,
  WHEN: whenOf,
  STATE: (schedule) => schedule.state,
  NEXT: (schedule) => schedule.nextAt,
  LAST: (schedule) => schedule.lastFiring?.state,
};

const FIRING_COLUMNS: Columns<FiringView> = {
  DUE: (firing) => firing.dueAt,
  STATE: (firing) => firing.state,
  BY: (firing) => (firing.manual ? 'request' : 'clock'),
  FINISHED: (firing) => firing.finishedAt,
  DETAIL: detailOf,
};

function whenOf({ cron, timeZone, at }: ScheduleView): string | undefined {
  return cron === undefined ? at : `${cron} (${timeZone})`;
}

function detailOf({ message, session, rolloutId }: FiringView): string | undefined {
  return message ?? session ?? (rolloutId && `Rollout ${rolloutId}`);
}

async function list(options: JsonOption) {
  const schedules = await (await Rest.connect()).list('GET /v1/schedules', 'schedules');
  const ifEmpty = 'No schedules. Add one with `drover schedule create`.';
  new Output(options).list({ schedules }, schedules, COLUMNS, ifEmpty);
}

async function show(id: string, options: JsonOption) {
  const rest = await Rest.connect();
  const schedule = await rest.request('GET /v1/schedules/{id}', { params: { id } });
  const { lastFiring: last, kind, action } = schedule;
  new Output(options).details(schedule, {
    Id: schedule.id,
    Name: schedule.name,
    Action: `${kind} ${JSON.stringify(action[kind])}`,
    When: whenOf(schedule),
    Grace: `${schedule.graceSec} s`,
    State: schedule.state,
    Because: schedule.pausedBecause,
    Next: schedule.nextAt,
    Owner: schedule.owner,
    Last: last && `${last.state} (${last.dueAt}) ${detailOf(last) ?? ''}`.trim(),
  });
}

async function history(id: string, options: JsonOption) {
  const rest = await Rest.connect();
  const firings = await rest.list('GET /v1/schedules/{id}/firings', 'firings', { params: { id } });
  new Output(options).list({ firings }, firings, FIRING_COLUMNS, 'It has not fired yet.');
}

async function run(id: string, options: JsonOption) {
  const rest = await Rest.connect();
  const firing = await rest.request('POST /v1/schedules/{id}/run', { params: { id } });
  new Output(options).result(firing, `Fired. \`drover schedule history ${id}\` shows how it goes.`);
}

function changing(verb: 'pause' | 'resume' | 'take-over') {
  return async (id: string, options: JsonOption): Promise<void> => {
    const rest = await Rest.connect();
    const schedule = await rest.request(`POST /v1/schedules/{id}/${verb}`, { params: { id } });
    const owned = verb === 'take-over' ? 'It now runs with your token. ' : '';
    new Output(options).result(schedule, owned + describeNext(schedule));
  };
}

async function remove(id: string, options: JsonOption) {
  const rest = await Rest.connect();
  const schedule = await rest.request('DELETE /v1/schedules/{id}', { params: { id } });
  new Output(options).result(schedule, `Deleted ${schedule.name ?? schedule.id}.`);
}

export function addScheduleCommands(program: Command): void {
  const schedule = program.command('schedule').description('do things later, once or regularly');
  const onSchedule = (verb: string, summary: string): Command =>
    addCommand(schedule, verb, summary)
      .argument('<schedule>', 'its name or id')
      .addHelpText('after', examples(`drover schedule ${verb} nightly`));

  addScheduleCreateCommands(schedule);
  addCommand(schedule, 'list', 'list the schedules that your token manages')
    .addHelpText('after', examples('drover schedule list'))
    .action(list);
  onSchedule('show', 'show one schedule').action(show);
  onSchedule('history', 'list its firings, newest first').action(history);
  onSchedule('run', 'fire it now').action(run);
  onSchedule('pause', 'stop it from firing').action(changing('pause'));
  onSchedule('resume', 'let it fire again, from now on').action(changing('resume'));
  onSchedule('take-over', 'keep it when its creator is revoked').action(changing('take-over'));
  onSchedule('delete', 'delete it and its history').action(remove);
}
