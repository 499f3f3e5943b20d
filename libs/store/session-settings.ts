// What Drover's queries assume, whatever the server, the database or the role sets by default.
import type pg from 'pg';

const SETTINGS = {
  // pg reads dates and intervals in these styles only.
  datestyle: 'ISO',
  intervalstyle: 'postgres',
  timezone: 'UTC',
  extra_float_digits: '3',
  standard_conforming_strings: 'on',
  // Drover's queries are small. For one that was overestimated, compiling takes half a second,
  // and starting parallel workers longer than the query.
  jit: 'off',
  max_parallel_workers_per_gather: '0',
};

/** A statement that follows a lock must see what the lock's last holder committed. */
const ISOLATION = 'isolation level read committed';

export const END_IF_IDLE = 'set local idle_in_transaction_session_timeout = 3000';

function setAll(scope: 'session' | 'local'): string {
  return Object.entries(SETTINGS)
    .map(([name, value]) => `set ${scope} ${name} = '${value}'`)
    .join('; ');
}

export const SET_FOR_SESSION = `set session characteristics as transaction ${ISOLATION}; ${setAll('session')}`;
const SET_FOR_TRANSACTION = setAll('local');

export type Query = (text: string, values?: unknown[]) => Promise<pg.QueryResult>;

/**
 * Behind a pooler, session settings would miss the next transaction and leak to other programs. So each transaction
 * sets its own, and a single statement is wrapped in a transaction.
 */
export function withLocalSettings(query: Query): Query {
  let inTransaction = false;
  return async (text, values) => {
    if (/^(begin|start transaction)\b/.test(text)) {
      inTransaction = true;
      const begin = text.includes('isolation level') ? text : `${text} ${ISOLATION}`;
      return query(`${begin}; ${SET_FOR_TRANSACTION}`);
    }
    if (inTransaction) {
      inTransaction = text !== 'commit' && text !== 'rollback';
      return query(text, values);
    }
    let result: pg.QueryResult;
    try {
      await query(`begin ${ISOLATION}; ${SET_FOR_TRANSACTION}; ${END_IF_IDLE}`);
      result = await query(text, values);
    } catch (error) {
      await query('rollback').catch(() => {});
      throw error;
    }
    await query('commit');
    return result;
  };
}
