import { type CronExpression, CronExpressionParser } from 'cron-parser';
import { explain, invalidRequest } from '#api/error';
import { WallClock } from './wall-clock.ts';

const CRON_HELP = 'Give minute, hour, day, month and weekday, as in "30 3 * * mon-fri", or @daily.';
const MOMENT = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d)(:\d\d)?(?:\.\d+)?(Z|[+-]\d\d:\d\d)?$/i;

/** Sunday is both 0 and 7. cron-parser takes it for 0 at the end of `mon-sun` too. */
function withSundayLast(cron: string): string {
  return cron.replace(/\S+(?=\s*$)/, (weekday) =>
    weekday.replace(/\b(mon|tue|wed|thu|fri|sat|[1-6])-(?:sun|0)\b/gi, '$1-7'),
  );
}

/**
 * The times of a cron expression in a zone. cron-parser is asked only about wall times: given a
 * zone and a start near a clock change, it repeats some times and drops others.
 */
export class Calendar {
  readonly #expression: CronExpression;
  readonly #clock: WallClock;

  /** `seed` fixes the value that an `H` stands for. */
  constructor(cron: string, timeZone: string, seed: string) {
    this.#clock = new WallClock(timeZone);
    try {
      const fields = cron.trim().split(/\s+/).length;
      // cron-parser would guess at fields that are left out, and read a sixth as seconds.
      if (fields !== 5 && !/^@(year|annual|month|week|dai|hour)ly$/.test(cron))
        throw new Error(`it has ${fields} ${fields === 1 ? 'field' : 'fields'}, and needs 5`);
      this.#expression = CronExpressionParser.parse(withSundayLast(cron), {
        tz: 'UTC',
        hashSeed: seed,
      });
      if (!this.#expression.hasNext()) throw new Error('no date matches it');
    } catch (error) {
      const message = `${JSON.stringify(cron)} is not a cron expression: ${explain(error)}.`;
      throw invalidRequest(message, CRON_HELP);
    }
  }

  /** The first time that is later than `moment`. */
  after(moment: Date): Date {
    const from = moment.getTime();
    this.#expression.reset(new Date(from + Math.min(...this.#clock.offsetsAround(from))));
    let first = Infinity;
    // Around a change, a later wall time can be an earlier instant.
    for (;;) {
      const wall = this.#expression.next().getTime();
      first = Math.min(first, ...this.#instantsOf(wall).filter((instant) => instant > from));
      if (wall - Math.max(...this.#clock.offsetsAround(wall)) >= first) return new Date(first);
    }
  }

  /** The last time at or before `now`, given an earlier time `known`. It bisects, as an outage may span millions. */
  latest(known: Date, now: Date): Date {
    let [found, bound] = [known, now];
    for (let next = this.after(found); next <= bound; next = this.after(found)) {
      const middle = new Date((next.getTime() + bound.getTime()) / 2);
      const later = this.after(middle);
      [found, bound] = later <= bound ? [later, bound] : [next, middle];
    }
    return found;
  }

  /** As in cron, an hourly schedule follows elapsed time across a clock change, and others follow the wall clock. */
  #instantsOf(wall: number): number[] {
    const isHourly = this.#expression.fields.hour.values.length === 24;
    return isHourly ? this.#clock.instantsOf(wall) : [this.#clock.instantOf(wall)];
  }
}

/** Reads a date and time, which is on `clock` unless it has an offset. */
export function parseMoment(text: string, clock: WallClock): Date {
  const [, day, time, seconds = ':00', offset] = MOMENT.exec(text.trim()) ?? [];
  const reading = `${day}T${time}${seconds}`;
  const wall = new Date(`${reading}Z`);
  // Date rolls 30 February over into March.
  if (wall.toJSON()?.startsWith(reading)) {
    const moment = new Date(offset ? reading + offset : clock.instantOf(wall.getTime()));
    if (moment.getUTCFullYear() <= 9999) return moment;
  }
  const next = 'Write it like "2027-03-02 09:00" or 2027-03-02T09:00:00Z.';
  throw invalidRequest(`${JSON.stringify(text)} is not a date and time.`, next);
}
