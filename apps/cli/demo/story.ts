import { createHash } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { OperationView, Planned } from '#api/operations';
import type { Thread } from '#appwire/threads';
import { readHost } from '#cli/client/hosts';
import {
  followOperation,
  readOperation,
  requestPlan,
  requirePlan,
  startOperation,
} from '#cli/client/operations';
import { addBundledRelease } from '#cli/client/releases';
import type { Rest } from '#cli/client/rest';
import { Rpc } from '#cli/client/rpc';
import { OPERATION_COLUMNS } from '#cli/commands/operation';
import { mutationOn } from '#client/session-calls';
import { SessionFeed } from '#sessions/feed';
import type { TurnEnd } from '#sessions/transcript';
import { table } from '#cli/terminal/output';
import { count } from '#cli/terminal/text';
import type { SshHost } from '#embedded/sshd';
import { check, eventually } from './checks.ts';
import { type DemoFleet, pick, restOf } from './fleet.ts';
import { hubPath } from './enrol.ts';
import { addPausingRelease, armPause } from './pausing-release.ts';
import type { Replica } from './replica.ts';

const [SECOND_VERSION, THIRD_VERSION] = ['1.1.0', '1.2.0'];
const COUNT_UNTIL_TOLD =
  'n=0; until [ -e enough ]; do echo "line $((n += 1))"; sleep 0.1; done; echo "that was $n"';
const LINES_SHOWN = 3;

export interface Narrator {
  chapter(this: void, title: string): void;
  tell(this: void, text: string): void;
}

export interface StoryOutcome {
  session: string;
  operations: OperationView[];
  killed?: Replica;
}

/** What has been seen of a turn so far. */
interface Watched {
  output: string;
  end?: TurnEnd;
  failure?: unknown;
}

function watchTurn(feed: SessionFeed): Watched {
  const watched: Watched = { output: '' };
  const collect = async (): Promise<void> => {
    for await (const event of feed.events()) {
      if (event.type === 'output') watched.output += event.text;
      if (event.type === 'end') return void (watched.end = event);
    }
  };
  collect().catch((error: unknown) => (watched.failure = error));
  return watched;
}

function untilWatched(watched: Watched, condition: () => boolean, expected: string): Promise<void> {
  return eventually(() => {
    if (watched.failure) throw watched.failure;
    return condition();
  }, expected);
}

async function checkDeployed(rest: Rest, host: SshHost, planned: Planned, ended: OperationView) {
  const version = planned.plan.controllerRevision;
  check(ended.state === 'complete', `the deploy to complete, not: ${ended.result?.message}`);
  const installed = createHash('sha256').update(await readFile(hubPath(host)));
  check(installed.digest('hex') === planned.digest, `${host.name} to have the planned file`);
  await eventually(async () => {
    const { state, hubVersion } = await readHost(rest, host.name);
    return state === 'online' && hubVersion === version;
  }, `${host.name} to be online with ${version}`);
}

async function deployAcrossReplicas(fleet: DemoFleet, host: SshHost, { tell }: Narrator) {
  const [planner, deployer] = [pick(fleet.replicas, 0), pick(fleet.replicas, 1)];
  await addBundledRelease(restOf(fleet, planner), SECOND_VERSION);
  const options = { version: SECOND_VERSION };
  const planned = requirePlan(await requestPlan(restOf(fleet, planner), host.name, options));
  const { runningVersion, controllerRevision } = planned.plan;
  tell(`${planner.name} plans ${runningVersion} -> ${controllerRevision} for ${host.name}.`);
  tell(`${deployer.name} is asked to deploy that plan:`);
  const rest = restOf(fleet, deployer);
  const started = await startOperation(rest, host.name, 'deploy', { token: planned.token });
  const ended = await followOperation(rest, started, (line) => tell(`  ${line}`));
  await checkDeployed(rest, host, planned, ended);
}

/** Returns the session's ref. */
async function deployDuringTurn(fleet: DemoFleet, narrator: Narrator): Promise<string> {
  const { chapter, tell } = narrator;
  const host = pick(fleet.hosts, 0);
  const [starter, watcher] = [pick(fleet.replicas, 0), pick(fleet.replicas, 1)];
  using starting = new Rpc(restOf(fleet, starter).target);
  using watching = new Rpc(restOf(fleet, watcher).target);

  chapter(`Start a session through ${starter.name}, and watch it through ${watcher.name}`);
  const place = { source: host.name, cwd: host.home };
  const { thread } = await starting.callOnce<{ thread: Thread }>('thread/start', place);
  const { ref } = thread.evener;
  check(ref.startsWith(`${host.name}:`), `a session on ${host.name}, not ${ref}`);
  const turn = watchTurn((await SessionFeed.open(watching, ref)).feed);
  const input = [{ type: 'text', text: COUNT_UNTIL_TOLD }];
  await starting.call('turn/start', { ...mutationOn(thread), input });
  tell(`${ref} runs: ${COUNT_UNTIL_TOLD}`);
  const lines = (): string[] => turn.output.split('\n').slice(0, -1);
  await untilWatched(turn, () => lines().length >= LINES_SHOWN, 'the output to stream');
  for (const line of [...lines().slice(0, LINES_SHOWN), '...']) tell(`  ${line}`);

  chapter('Deploy a new release under that running turn');
  await deployAcrossReplicas(fleet, host, narrator);
  const linesAtEnd = lines().length;
  await untilWatched(turn, () => lines().length > linesAtEnd, 'the stream to go on');

  chapter('The turn finishes whole');
  await writeFile(join(host.home, 'enough'), '');
  await untilWatched(turn, () => turn.end !== undefined, 'the turn to end');
  check(turn.end?.status === 'completed' && turn.end.exitCode === 0, 'the turn to succeed');
  const total = lines().length - 1;
  const numbered = Array.from({ length: total }, (_, index) => `line ${index + 1}\n`).join('');
  check(turn.output === `${numbered}that was ${total}\n`, 'every line once, and in order');
  tell(`Its hub was replaced, and all ${total} lines arrived, each once and in order.`);
  return ref;
}

/** The replicas that have taken an operation, in order. */
function workersOf({ progress }: OperationView): string[] {
  return progress.flatMap(({ message }) => /^Replica (\S+) took the/.exec(message)?.[1] ?? []);
}

/** Returns the replica that was killed. */
async function killInMidDeploy(fleet: DemoFleet, { chapter, tell }: Narrator): Promise<Replica> {
  chapter('Kill a replica in the middle of a deploy');
  const host = pick(fleet.hosts, 1);
  const first = restOf(fleet, pick(fleet.replicas, 0));
  await addPausingRelease(first, fleet.directory, THIRD_VERSION);
  const planned = requirePlan(await requestPlan(first, host.name, { version: THIRD_VERSION }));
  const pause = await armPause(host.home);
  const { id } = await startOperation(first, host.name, 'deploy', { token: planned.token });
  await pause.reached();

  const halfway = await readOperation(first, id);
  const victim = fleet.replicas.find(({ name }) => name === workersOf(halfway).at(-1));
  check(victim && halfway.state === 'running', 'a replica to be running the deploy');
  tell(`Deploying ${THIRD_VERSION} to ${host.name}:`);
  for (const { message } of halfway.progress) tell(`  ${message}`);
  await victim.kill();
  await pause.release();
  tell(`SIGKILL to ${victim.name} (pid ${victim.pid}). When its lease runs out:`);

  const rest = restOf(fleet, pick(fleet.replicas, fleet.replicas.indexOf(victim) + 1));
  const report = (line: string): void => tell(`  ${line}`);
  const ended = await followOperation(rest, halfway, report, halfway.progressTotal);
  await checkDeployed(rest, host, planned, ended);
  const finisher = workersOf(ended).at(-1);
  check(finisher !== victim.name, 'another replica to take the deploy over');
  tell(`${finisher} finished the deploy that ${victim.name} began.`);
  return victim;
}

/** Starts from a fleet whose hosts are attached. */
export async function tellStory(fleet: DemoFleet, narrator: Narrator): Promise<StoryOutcome> {
  const session = await deployDuringTurn(fleet, narrator);
  const killed = fleet.replicas.length > 1 ? await killInMidDeploy(fleet, narrator) : undefined;

  narrator.chapter('The record of operations');
  const alive = fleet.replicas.filter((replica) => replica !== killed);
  const rest = restOf(fleet, pick(alive, 0));
  const { operations } = await rest.request('GET /v1/operations', { query: { limit: 200 } });
  narrator.tell(table(operations, OPERATION_COLUMNS));
  // Each host's first install is an operation too.
  const expected = fleet.hosts.length + (killed ? 2 : 1);
  check(
    operations.length === expected && operations.every(({ state }) => state === 'complete'),
    `${count(expected, 'operation')}, all complete`,
  );
  return { session, operations, killed };
}
