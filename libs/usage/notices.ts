import { type Selectable, sql } from 'kysely';
import type { NoticeSource, SeenWith } from '#directory/notices';
import { CachedQuery } from '#store/cached-query';
import type { Database } from '#store/schema';
import { periodStart, budgetStateOf } from './budgets.ts';

type Budget = Pick<Selectable<Database['budgets']>, (typeof COLUMNS)[number]>;

const COLUMNS = ['name', 'period', 'amount', 'unit', 'spent', 'selector'] as const;
const KINDS = { warning: 'budgetWarning', exceeded: 'budgetExceeded' } as const;

/** The text does not include the amount, so that clients are notified only when a threshold is crossed. */
function noticesOf(budgets: Budget[]): SeenWith[] {
  return budgets.flatMap(({ name, period, amount, unit, spent, selector }) => {
    const { state } = budgetStateOf(spent, amount);
    if (state === 'ok') return [];
    const share = state === 'warning' ? '80% of its' : 'its';
    const notice = {
      id: `${KINDS[state]}:${name}`,
      kind: KINDS[state],
      subject: name,
      message: `Budget ${name} has reached ${share} ${amount} ${unit} for the ${period}.`,
    };
    return [{ notice, labels: selector }];
  });
}

export const budgetNotices: NoticeSource = (db, keep) => {
  const query = db
    .selectFrom('budgets')
    .select(COLUMNS)
    .where('period_start', '=', periodStart(sql`period`))
    .orderBy('name');
  return new CachedQuery(db, query, (budgets) => keep(noticesOf(budgets)));
};
