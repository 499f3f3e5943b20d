// A wall time is what a zone's clocks show. It is stored as the milliseconds of the same date and time in UTC.
import { fieldError } from '#api/field-errors';
import { DAY_MS } from '#store/values';

export class WallClock {
  readonly #format: Intl.DateTimeFormat;

  constructor(timeZone: string) {
    try {
      this.#format = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
    } catch {
      const next = 'Give an IANA name, such as Europe/Berlin or UTC.';
      throw fieldError('timeZone', `${JSON.stringify(timeZone)} is not a time zone.`, next);
    }
  }

  /** The offsets from UTC a day before and a day after, which differ only around a change. */
  offsetsAround(moment: number): [before: number, after: number] {
    return [this.#offsetAt(moment - DAY_MS), this.#offsetAt(moment + DAY_MS)];
  }

  /** When the clocks show `wall`: never if they jump over it, and twice if they go back over it. */
  instantsOf(wall: number): number[] {
    return [...new Set(this.offsetsAround(wall))]
      .filter((offset) => this.#offsetAt(wall - offset) === offset)
      .map((offset) => wall - offset);
  }

  /** The first of `instantsOf`. A time that the clocks skip is moved forward by the length of the jump. */
  instantOf(wall: number): number {
    return this.instantsOf(wall)[0] ?? wall - this.offsetsAround(wall)[0];
  }

  #offsetAt(instant: number): number {
    const [, sign, hours = 0, minutes = 0] =
      /GMT([+-])(\d\d):(\d\d)/.exec(this.#format.format(instant)) ?? [];
    return (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
  }
}
