import { sql } from 'kysely';
import type { SeenWith } from '#directory/notices';
import type { Db } from '#store/database';
import { periodStart, budgetStateOf } from './budgets.ts';

const KINDS = { warning: 'budgetWarning', exceeded: 'budgetExceeded' } as const;

/** The text does not include the amount, so that clients are notified only when a threshold is crossed. */
export async function budgetNotices(db: Db): Promise<SeenWith[]> {
  const budgets = await db
    .selectFrom('budgets')
    .selectAll()
    .where('period_start', '=', periodStart(sql`period`))
    .orderBy('name')
    .execute();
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
