// Finds times that would not fire when their author probably expects. A new schedule with one is refused. One that is
// already stored keeps firing as before, and `drover doctor` reports it.
import { type DroverError, invalidRequest } from '#api/error';
import type { Db } from '#store/database';

/** Intl accepts some of these abbreviations, but often for an unexpected place: BST is Bangladesh. */
const ZONES_OF: Record<string, string[]> = {
  BST: ['Europe/London', 'Asia/Dhaka'],
  IST: ['Asia/Kolkata', 'Europe/Dublin', 'Asia/Jerusalem'],
  'ET EST EDT': ['America/New_York'],
  EST: ['America/Panama'],
  'CT CST CDT': ['America/Chicago'],
  CST: ['Asia/Shanghai', 'America/Havana'],
  'MT MST MDT': ['America/Denver'],
  MST: ['America/Phoenix'],
  'PT PST PDT': ['America/Los_Angeles'],
  PST: ['Asia/Manila'],
  'AST ADT': ['America/Halifax'],
  AST: ['America/Puerto_Rico', 'Asia/Riyadh'],
  'NST NDT': ['America/St_Johns'],
  CEST: ['Europe/Berlin', 'Europe/Paris'],
  EEST: ['Europe/Athens', 'Europe/Helsinki'],
  'AEST AEDT': ['Australia/Sydney'],
  AEST: ['Australia/Brisbane'],
  'NZST NZDT': ['Pacific/Auckland'],
  ART: ['America/Argentina/Buenos_Aires'],
  ACT: ['America/Rio_Branco', 'Australia/Sydney'],
  ECT: ['America/Guayaquil'],
  'SST SGT': ['Asia/Singapore'],
  SST: ['Pacific/Pago_Pago'],
  KST: ['Asia/Seoul'],
  MSK: ['Europe/Moscow'],
};

/** IANA names that look like abbreviations but are not ambiguous. */
const PLAIN_NAMES = ['UTC', 'UCT', 'GMT', 'CET', 'EET', 'MET', 'WET', 'HST', 'PRC', 'ROC', 'ROK'];

function intlReading(timeZone: string): string | undefined {
  try {
    return new Intl.DateTimeFormat('en-US', { timeZone }).resolvedOptions().timeZone;
  } catch {
    return undefined;
  }
}

function ambiguousZone(timeZone: string): DroverError | undefined {
  const name = timeZone.toUpperCase();
  if (PLAIN_NAMES.includes(name)) return undefined;
  const meanings = Object.entries(ZONES_OF).flatMap(([names, zones]) =>
    names.split(' ').includes(name) ? zones : [],
  );
  const read = /^[A-Z]{3}$/.test(name) ? intlReading(name) : undefined;
  const isListed = meanings.some((zone) => intlReading(zone) === read);
  if (read && !isListed && read.includes('/')) meanings.push(read);
  if (meanings.length === 0) return undefined;
  return invalidRequest(
    `${JSON.stringify(timeZone)} is an abbreviation, which may mean ${meanings.join(' or ')}.`,
    'Give the IANA name that you mean.',
  );
}

/** If either day field starts with a star, Vixie cron needs both to match. Other crons need only one. */
function ambiguousDays(cron: string): DroverError | undefined {
  const [minute, hour, day = '*', month, weekday = '*'] = cron.trim().split(/\s+/);
  const fields = [day, weekday];
  if (fields.some((field) => field === '*' || field === '?')) return undefined;
  if (!fields.some((field) => field.startsWith('*'))) return undefined;
  const either = [minute, hour, day.replace(/^\*/, '1-31'), month, weekday.replace(/^\*/, '0-6')];
  return invalidRequest(
    `${JSON.stringify(cron)} has two meanings: some crons fire when its day and its weekday both match, and others when either does.`,
    `For either, write "${either.join(' ')}". Otherwise make one of the two a plain *; the first Monday of a month is mon#1.`,
  );
}

export function ambiguityOf(cron: string | null, timeZone: string): DroverError | undefined {
  return ambiguousZone(timeZone) ?? (cron === null ? undefined : ambiguousDays(cron));
}

/** The names or ids of the stored schedules that have times left and would now be refused. */
export async function ambiguousSchedules(db: Db): Promise<string[]> {
  const rows = await db
    .selectFrom('schedules')
    .select(['id', 'name', 'cron', 'time_zone'])
    .where('next_at', 'is not', null)
    .orderBy('created_at')
    .execute();
  return rows
    .filter((row) => ambiguityOf(row.cron, row.time_zone))
    .map((row) => row.name ?? row.id);
}
