import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { quote } from 'shlex';
import { explain } from '#api/error';
import { statusOf } from '#cli/terminal/exit';
import { note, Output } from '#cli/terminal/output';
import { count } from '#cli/terminal/text';
import { ensurePrograms } from '#embedded/programs';
import { check } from './checks.ts';
import { enrolHosts, hubPath, untilAllOnline } from './enrol.ts';
import { type Defer, type DemoFleet, pick, startFleet } from './fleet.ts';
import { type Narrator, type StoryOutcome, tellStory } from './story.ts';
import { DIST_DIR } from './workspace.ts';

/** A fifth of the default, so that the story does not wait long for a takeover. */
const STORY_LEASE_MS = 2000;
const STORY_TIMEOUT_MINUTES = 5;
const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
const DAY_MS = 24 * 60 * 60_000;

export interface DemoOptions {
  dir?: string;
  hosts: number;
  replicas: number;
  keep?: boolean;
  json?: boolean;
}

function narratorFor(output: Output, stopping: AbortSignal): Narrator {
  let chapters = 0;
  const say = (text: string): void => {
    stopping.throwIfAborted();
    output.say(text);
  };
  return {
    chapter: (title) => say(`${chapters > 0 ? '\n' : ''}${++chapters}. ${title}`),
    tell: (text) => say(text.replace(/^/gm, '   ')),
  };
}

/** For work that starts no process, and so can be abandoned when the demo stops. */
async function unlessStopped<Result>(work: Promise<Result>, signal: AbortSignal): Promise<Result> {
  const stopped = signal.aborted ? Promise.resolve() : once(signal, 'abort');
  return Promise.race([work, stopped.then(() => Promise.reject(signal.reason as Error))]);
}

async function withinStoryTime(story: Promise<StoryOutcome>): Promise<StoryOutcome> {
  const timeUp = sleep(STORY_TIMEOUT_MINUTES * 60_000, undefined, { ref: false });
  const outcome = await Promise.race([story, timeUp]);
  check(outcome, `its story to end within ${STORY_TIMEOUT_MINUTES} minutes`);
  return outcome;
}

function describeFleet({ token, databaseUrl, redisUrl, replicas, hosts }: DemoFleet): object {
  return {
    token,
    databaseUrl,
    redisUrl,
    replicas: replicas.map(({ url, pid }) => ({ url, pid })),
    hosts: hosts.map((host) => ({ ...host, hub: hubPath(host) })),
  };
}

function whatToTry(fleet: DemoFleet, session: string): string {
  const { name } = pick(fleet.hosts, 0);
  return `
The fleet stays up until Ctrl-C. Its files and logs are in ${fleet.directory}.
Replicas: ${fleet.replicas.map(({ url, pid }) => `${url} (pid ${pid})`).join(', ')}
In another terminal, try:

  export DROVER_URL=${pick(fleet.replicas, 0).url} DROVER_TOKEN=${fleet.token}
  drover() { node ${quote(`${DIST_DIR}/drover.js`)} "$@"; }
  drover host list
  drover session send ${session} 'uname -a'
  drover host rollback ${name}
  drover operation list

Or open the console, signed in:

  ${pick(fleet.replicas, 0).url}/auth/${fleet.token}`;
}

async function play(options: DemoOptions, defer: Defer, stopping: AbortSignal): Promise<void> {
  const began = performance.now();
  const output = new Output(options);
  const narrator = narratorFor(output, stopping);
  const skipsStory = options.keep && options.json;

  narrator.chapter(`Start Postgres, Redis, sshd and ${count(options.replicas, 'replica')}`);
  const leaseMs = skipsStory ? undefined : STORY_LEASE_MS;
  const fleet = await startFleet({ ...options, leaseMs }, defer, stopping);
  for (const { name, url } of fleet.replicas) narrator.tell(`${name} listens at ${url}.`);
  narrator.chapter(`Add ${count(options.hosts, 'host')}, and install the bundled hub over SSH`);
  await unlessStopped(enrolHosts(fleet, narrator.tell), stopping);
  if (skipsStory) return output.result(describeFleet(fleet));

  const story = withinStoryTime(tellStory(fleet, narrator));
  const { session, operations, killed } = await unlessStopped(story, stopping);
  const seconds = Math.round((performance.now() - began) / 100) / 10;
  const summary = { ok: true, seconds, session, killedReplica: killed?.name, operations };
  output.result(summary, `\nEvery check passed, in ${seconds} s.`);
  if (!options.keep) return;
  if (killed) await fleet.revive(killed);
  await unlessStopped(untilAllOnline(fleet), stopping);
  output.say(whatToTry(fleet, session));
}

/** Ends the process, because a story that was cut short may still be waiting for an answer. */
export async function runDemo(options: DemoOptions): Promise<never> {
  await ensurePrograms(['postgres', 'redis', 'sshd'], note);
  const stopping = new AbortController();
  let stoppedBy: NodeJS.Signals | undefined;
  for (const signal of STOP_SIGNALS) {
    process.on(signal, () => {
      stoppedBy ??= signal;
      stopping.abort();
    });
  }
  // The servers are child processes that do not keep this one running.
  setInterval(() => {}, DAY_MS);

  const stops: (() => Promise<void>)[] = [];
  let status = 0;
  const fail = (error: unknown): void => {
    note(`drover: ${explain(error)}`);
    status = 1;
  };
  try {
    await play(options, (stop) => stops.unshift(stop), stopping.signal);
    if (options.keep && !stoppedBy) await once(stopping.signal, 'abort');
  } catch (error) {
    if (stoppedBy) status = statusOf(stoppedBy);
    else fail(error);
  }
  stopping.abort();
  for (const stop of stops) await stop().catch(fail);
  for (const stream of [process.stdout, process.stderr]) {
    await new Promise((flushed) => stream.write('', flushed));
  }
  process.exit(status);
}
