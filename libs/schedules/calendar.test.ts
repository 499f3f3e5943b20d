import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ambiguityOf } from './ambiguity.ts';
import { Calendar, parseMoment } from './calendar.ts';
import { WallClock } from './wall-clock.ts';

const NEW_YORK = 'America/New_York';

function times(cron: string, zone: string, from: string, count: number) {
  const calendar = new Calendar(cron, zone, 'seed');
  let time = new Date(`2027-${from}Z`);
  return Array.from({ length: count }, () => (time = calendar.after(time)).toJSON().slice(5, 16));
}

test.each([
  [
    'a skipped time moves on',
    '30 2 * * *',
    NEW_YORK,
    '03-13T08:00',
    ['03-14T07:30', '03-15T06:30'],
  ],
  ['also from inside the jump', '30 2 * * *', NEW_YORK, '03-14T07:10', ['03-14T07:30']],
  ['and fires once', '30 2,3 * * *', NEW_YORK, '03-14T00:00', ['03-14T07:30', '03-15T06:30']],
  ['by half an hour', '15 2 * * *', 'Australia/Lord_Howe', '10-02T00:00', ['10-02T15:45']],
  ['at midnight', '0 0 * * *', 'America/Santiago', '09-04T12:00', ['09-05T04:00', '09-06T03:00']],
  [
    'a repeated time fires once',
    '30 1 * * *',
    NEW_YORK,
    '11-07T00:00',
    ['11-07T05:30', '11-08T06:30'],
  ],
  ['also from inside the repeat', '30 1 * * *', NEW_YORK, '11-07T06:10', ['11-08T06:30']],
  [
    'hourly goes on in autumn',
    '30 * * * *',
    NEW_YORK,
    '11-07T05:00',
    ['11-07T05:30', '11-07T06:30', '11-07T07:30'],
  ],
  [
    'hourly goes on in spring',
    '@hourly',
    NEW_YORK,
    '03-14T05:30',
    ['03-14T06:00', '03-14T07:00', '03-14T08:00'],
  ],
])('daylight saving: %s', (_, cron, zone, from, expected) => {
  expect(times(cron, zone, from, expected.length)).toEqual(expected);
});

test('the latest time is the one that stepping through them ends on', () => {
  const crons = fc.constantFrom('*/20 * * * *', '30 1,2,3 * * *', '15 2 * * *', 'H */5 * * *');
  const starts = fc.constantFrom('2027-03-13T12:00Z', '2027-11-06T12:00Z');
  const property = fc.property(crons, starts, fc.nat(2000), (cron, start, minutes) => {
    const calendar = new Calendar(cron, NEW_YORK, 'seed');
    const first = calendar.after(new Date(start));
    const now = new Date(first.getTime() + minutes * 60_000);
    let last = first;
    while (calendar.after(last) <= now) last = calendar.after(last);
    expect(calendar.latest(first, now)).toEqual(last);
  });
  fc.assert(property, { seed: 13, numRuns: 30 });
});

test.each(['', '* * * *', '* * * * * *', '61 * * * *', '0 0 30 2 *', '@reboot', '@secondly'])(
  '%j is refused as a cron expression',
  (cron) => expect(() => new Calendar(cron, 'UTC', '')).toThrow('is not a cron expression'),
);

test.each([
  ['2027-07-01 09:00', '2027-07-01T13:00:00.000Z'],
  ['2027-07-01T09:00:05+02:00', '2027-07-01T07:00:05.000Z'],
  ['2027-03-14 02:30', '2027-03-14T07:30:00.000Z'],
  ['2027-11-07 01:30', '2027-11-07T05:30:00.000Z'],
])('%s in New York is %s', (text, expected) => {
  expect(parseMoment(text, new WallClock(NEW_YORK)).toJSON()).toBe(expected);
});

test.each([
  'tomorrow',
  '2027-02-30 09:00',
  '2027-07-01',
  '2027-07-01 25:00',
  '2027-07-01T09:00+99:00',
])('%j is refused as a time', (text) =>
  expect(() => parseMoment(text, new WallClock('UTC'))).toThrow('not a date and time'),
);

// 1 February 2027 is a Monday.
test.each([
  ['* * mon-sun', [1, 2, 3, 4, 5, 6, 7, 8]],
  ['* * wed,SAT-SUN', [3, 6, 7, 10]],
  ['* * 5-0', [5, 6, 7, 12]],
  ['* * mon-sun/2', [1, 3, 5, 7, 8]],
  ['* * sun-sun', [7, 14]],
  ['* * */3', [3, 6, 7, 10]],
  ['*/10 * *', [1, 11, 21]],
  ['1-31/10 * fri', [1, 5, 11, 12]],
])('the days of %j', (days, expected) => {
  const found = times(`0 0 ${days}`, 'UTC', '01-31T12:00', expected.length);
  expect(found.map((time) => Number(time.slice(3, 5)))).toEqual(expected);
  expect(ambiguityOf(`0 0 ${days}`, 'UTC')).toBeUndefined();
});

test.each(['0 0 */2 * mon', '0 0 1-7 * */7', '0 0 */5 * */2', '0 0 */5,2 * mon'])(
  '%j, on which crons disagree, is refused with a plain way to write what it was read as',
  (cron) => {
    const [, plain] = /"(.*)"/.exec(ambiguityOf(cron, 'UTC')!.next)!;
    expect(ambiguityOf(plain!, 'UTC')).toBeUndefined();
    expect(times(plain!, 'UTC', '01-31T12:00', 20)).toEqual(times(cron, 'UTC', '01-31T12:00', 20));
  },
);

test.each([
  ['BST', 'Europe/London or Asia/Dhaka.'],
  ['ist', 'Asia/Kolkata or Europe/Dublin or Asia/Jerusalem.'],
  ['EST', 'America/New_York or America/Panama.'],
  ['PDT', 'America/Los_Angeles.'],
  ['JST', 'Asia/Tokyo.'],
])('the zone %s is refused with what it may mean', (zone, meanings) => {
  expect(ambiguityOf(null, zone)?.message).toContain(`may mean ${meanings}`);
});

test.each(['UTC', 'gmt', 'CET', 'Japan', 'EST5EDT', 'Europe/London'])('%s is a zone', (zone) => {
  expect(ambiguityOf(null, zone)).toBeUndefined();
});
