// What must hold once the faults have stopped. Each check returns what it found wrong.
import { existsSync } from 'node:fs';
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { Rpc } from '#test/support/clients';
import { hubRecord, installedDigest } from '#test/support/fleet';
import { filesBesideHub } from '#test/support/releases';
import { type Conversation, RAN_LOG, Transcript } from './conversation.ts';
import type { Gauge } from './gauge.ts';
import type { Operator } from './operator.ts';
import { commandsIn } from './processes.ts';
import { type SoakHost, type Stage, WITNESS_LOG } from './stage.ts';

export interface History {
  stage: Stage;
  operator: Operator;
  conversations: Conversation[];
  /** As the stream gave them. */
  events: any[];
  gauge: Gauge;
}

type Check = (history: History) => Promise<string[]>;

const unless = (holds: boolean, problem: string): string[] => (holds ? [] : [problem]);

async function linesOf({ home }: SoakHost, name: string): Promise<string[]> {
  return (await readFile(join(home, name), 'utf8')).trimEnd().split('\n');
}

const forEachHost =
  (check: (conversation: Conversation, history: History) => Promise<string[]>): Check =>
  async (history) => {
    const found = history.conversations.map(async (conversation) => {
      const problems = await check(conversation, history).catch((error: Error) => [error.message]);
      return problems.map((problem) => `${conversation.host.name}: ${problem}`);
    });
    return (await Promise.all(found)).flat();
  };

/** Straight to the hub, without Drover. */
async function askHub<Answer>(host: SoakHost, ask: (rpc: Rpc) => Promise<Answer>): Promise<Answer> {
  const [token] = await linesOf(host, '.local/state/evener/auth-token');
  const rpc = await Rpc.connect((await hubRecord(host)).loopback_url, token!);
  return ask(rpc).finally(() => rpc.client.close());
}

const operationsEnded: Check = async ({ stage, operator }) => {
  const rows = await stage.fleet.sql('select id, state from operations');
  const states = new Map(rows.map(({ id, state }) => [Number(id), state]));
  return [...new Set([...states.keys(), ...[...operator.accepted].map(Number)])].flatMap((id) =>
    unless(
      /^(complete|failed|interrupted)$/.test(states.get(id)),
      `operation ${id} is ${states.get(id) ?? 'lost'}`,
    ),
  );
};

const noOverlap = forEachHost(async ({ host }, { events }) => {
  const problems = [];
  let open: string | undefined;
  for (const { type, operationId } of events.filter((event) => event.host === host.name)) {
    if (type === 'operation.created' && open)
      problems.push(`${operationId} began before ${open} ended`);
    if (type === 'operation.created') open = operationId;
    if (type === 'operation.finished' && open !== operationId)
      problems.push(`${operationId} ended out of turn`);
    if (type === 'operation.finished') open = undefined;
  }
  let highest = 0;
  for (const line of await linesOf(host, WITNESS_LOG)) {
    const epoch = Number.parseInt(line);
    if (epoch < highest) problems.push(`after epoch ${highest} had acted, so did ${line}`);
    highest = Math.max(highest, epoch);
  }
  return problems;
});

const servesItsRelease = forEachHost(async ({ host }, { stage }) => {
  const { api } = stage.fleet;
  const deploys = `select id from operations where host = $1 and kind = 'deploy' and state = 'complete' order by id desc limit 1`;
  const [{ id }] = await stage.fleet.sql(deploys, [host.name]);
  const { version } = await api.get(`/v1/operations/${id}`);
  const { hubVersion, state } = await api.host(host.name);
  const serving = await askHub(host, async ({ handshake }) => handshake.serverInfo.buildVersion);
  return [
    ...unless(serving === version, `it serves ${serving}, and its last deploy was of ${version}`),
    ...unless(
      state === 'online' && hubVersion === serving,
      `it serves ${serving}, and is shown ${state} with ${hubVersion}`,
    ),
    ...unless(
      (await installedDigest(host)) === stage.digests.get(version),
      `its file is not ${version}`,
    ),
  ];
});

const turnsRanOnce = forEachHost(async ({ host, sent, acknowledged }) => {
  const ran = existsSync(join(host.home, RAN_LOG))
    ? (await linesOf(host, RAN_LOG)).map(Number)
    : [];
  return Array.from({ length: sent }, (_, index) => index + 1).flatMap((number) => {
    const times = ran.filter((each) => each === number).length;
    return unless(
      times === 1 || (times === 0 && !acknowledged.has(number)),
      `turn ${number} ran ${times} times`,
    );
  });
});

const transcriptsMatch = forEachHost(async ({ host, thread, transcript }) => {
  const own = new Transcript();
  await askHub(host, (rpc) => own.read(rpc, `local:${thread.id}`));
  const [held, wanted] = [transcript.items, own.items];
  const first = wanted.findIndex((item, index) => !isDeepStrictEqual(item, held[index]));
  return unless(
    first === -1 && held.length === wanted.length,
    `the client has ${held.length} items of ${wanted.length}, and has ${JSON.stringify(held[first])} for ${JSON.stringify(wanted[first])}`,
  );
});

const nothingSkipped = forEachHost(async ({ transcript }) =>
  transcript.skipped.map((item) => `only a later read brought ${JSON.stringify(item)}`),
);

/** A fleet that refused or failed everything would pass every other check. */
const workWentOn: Check = async ({ stage, operator, conversations }) => {
  const rows = await stage.fleet.sql(`select id from operations where state = 'complete'`);
  const accepted = new Set([...operator.accepted].map(Number));
  return [
    ...unless(
      rows.some(({ id }) => accepted.has(Number(id))),
      "no operator's operation completed",
    ),
    ...unless(
      conversations.some(({ acknowledged }) => acknowledged.size > 0),
      'no turn was acknowledged',
    ),
  ];
};

const eventsHaveNoGap: Check = async ({ stage, events }) => {
  const stored = (await stage.fleet.sql('select position from events order by 1')).map(
    ({ position }) => Number(position),
  );
  const streamed = events.map(({ id }) => Number.parseInt(id));
  return unless(
    isDeepStrictEqual(streamed, stored),
    `the stream gave ${streamed.length} events, and the log has ${stored.length}`,
  );
};

const noRowLeft: Check = async ({ stage: { fleet } }) => {
  const left = await fleet.sql(`
    select 'the gate of ' || host as what from gates where operation_id is not null or expires_at > now()
    union all select 'a remnant of ' || host from remnants where cleared_at is null`);
  return left.map(({ what }) => `${what} is left`);
};

const noFileLeft = forEachHost(async ({ host }) => {
  const files = (await filesBesideHub(host)).filter(
    (name) => !/^(evener|\.evener-previous)$/.test(name),
  );
  const locks = await readdir(join(host.home, '.local/state/drover/lock'));
  return [...files, ...locks].map((name) => `${name} is left`);
});

/** One hub with the script that trims its log, and one session. */
export const noProcessLeft = forEachHost(async ({ host }) => {
  const commands = (await commandsIn(host.home)).filter(
    (command) => !/^(sleep 2|wc -c)$/.test(command),
  );
  return [/evener hub$/, /^sh -c .*\ndrover_entry=/s, /evener session /].flatMap(
    (expected, index, all) => {
      const count = commands.filter((command) => expected.test(command)).length;
      const strays =
        index === 0 ? commands.filter((command) => !all.some((each) => each.test(command))) : [];
      return [
        ...unless(count === 1, `${count} processes match ${expected}`),
        ...strays.map((command) => `${command.slice(0, 200)} still runs`),
      ];
    },
  );
});

const nothingGrew: Check = async ({ gauge }) =>
  gauge.trends.flatMap(({ name, earlier, later, isFlat }) =>
    unless(isFlat, `${name} grew from ${earlier} to ${later}`),
  );

const noInternalError: Check = async ({ stage, operator }) => [
  ...operator.surprises,
  ...stage.fleet.replicas.filter(({ url }) => url).flatMap(({ errors }) => errors),
  ...stage.fleet.replicas.flatMap(({ name, url, isRunning, child }) =>
    unless(!url || isRunning || child.signalCode === 'SIGKILL', `${name} has ended by itself`),
  ),
  ...stage.replicas.flatMap(({ name, isRunning }) => unless(isRunning, `${name} is not running`)),
];

/** These may take a while to come true. */
export const SETTLING: Record<string, Check> = {
  'Every accepted operation has ended': operationsEnded,
  'Every host serves the release on record': servesItsRelease,
  "Every client's transcript is its host's": transcriptsMatch,
  'The event stream has no gap': eventsHaveNoGap,
  'No gate or remnant is left': noRowLeft,
  'No file is left': noFileLeft,
};

export const FINAL: Record<string, Check> = {
  'No two operations overlapped on a host': noOverlap,
  'Every acknowledged turn ran exactly once': turnsRanOnce,
  'No stream skipped an item': nothingSkipped,
  'Work went on': workWentOn,
  'Memory and descriptors are flat': nothingGrew,
  'No replica crashed or logged an error': noInternalError,
};
