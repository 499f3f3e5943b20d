import { secondsOf } from './program.ts';

/** One way of doing a job. `check` is not timed, and throws if the job was not done. */
export interface Entrant<Work> {
  run(work: Work): Promise<unknown>;
  check(work: Work): Promise<unknown>;
}

export interface Race<Work> {
  name: string;
  /** New work for each round, so that nobody can skip it. */
  prepare(round: number): Promise<Work>;
  entrants: Record<string, Entrant<Work>>;
}

/** Each entrant's seconds, one to a round. Round 0 warms up, and each starts with another entrant. */
export async function runRace<Work>(race: Race<Work>, rounds: number) {
  const entrants = Object.entries(race.entrants);
  const times = Object.fromEntries(entrants.map(([name]) => [name, [] as number[]]));
  for (let round = 0; round <= rounds; round++) {
    const work = await race.prepare(round);
    const first = round % entrants.length;
    for (const [name, entrant] of [...entrants.slice(first), ...entrants.slice(0, first)]) {
      const seconds = await secondsOf(() => entrant.run(work));
      await entrant.check(work);
      const which = round === 0 ? 'warm-up' : `round ${round} of ${rounds}`;
      console.error(`${race.name}, ${which}: ${name} took ${seconds.toFixed(2)} s`);
      if (round > 0) times[name]!.push(seconds);
    }
  }
  return times;
}
