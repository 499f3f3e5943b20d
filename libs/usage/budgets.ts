import { type RawBuilder, type Selectable, sql } from 'kysely';
import { type Actor, canSee, requireScope, requireWholeFleet, SYSTEM } from '#api/actor';
import { DroverError } from '#api/error';
import { formatSelector, parseSelector } from '#api/labels';
import type { BudgetBody, BudgetView } from '#api/usage';
import { recordEvent } from '#events/log';
import { type Db, lockUntilCommit, transact, type Tx } from '#store/database';
import type { Database } from '#store/schema';
import { fromNow, json, NOW, storable } from '#store/values';
import type { Timer } from '#work/worker';
import { usageMatching } from './report.ts';

const MAX_BUDGETS = 100;
const THRESHOLDS = [
  { percent: 80, state: 'warning' },
  { percent: 100, state: 'exceeded' },
] as const;

type Budget = Selectable<Database['budgets']>;

export function periodStart(period: RawBuilder<unknown>): RawBuilder<string> {
  return sql`date_trunc(${period}, now() at time zone 'UTC')::date`;
}

export function budgetStateOf(spent: number, limit: number): Pick<BudgetView, 'percent' | 'state'> {
  // Rounded first, because 0.56 of 0.7 comes to just under or over 80 in binary.
  const percent = Math.floor(Number(((spent / limit) * 100).toPrecision(14)));
  const reached = THRESHOLDS.findLast((threshold) => percent >= threshold.percent);
  return { percent, state: reached?.state ?? 'ok' };
}

async function measure(db: Db | Tx, budget: Budget): Promise<BudgetView> {
  const { name, period, amount: limit, unit, selector, project, model } = budget;
  const start = periodStart(sql`${period}`);
  const sum =
    unit === 'tokens' ? sql`sum(total_tokens)` : sql`sum(cost) filter (where currency = ${unit})`;
  const incomplete =
    unit === 'tokens'
      ? sql`sum(turns_with_partial_tokens + turns_without_tokens)`
      : sql`sum(turns + turns_without_tokens) filter (where currency = '')`;
  const { rows } = await sql<Pick<BudgetView, 'spent' | 'incompleteTurns' | 'periodStart'>>`
    select coalesce(${sum}, 0)::float8 as spent, coalesce(${incomplete}, 0)::float8 as "incompleteTurns",
      to_char(${start}, 'YYYY-MM-DD') as "periodStart"
    ${usageMatching({ selectors: [selector], project, model })} and day >= ${start}`.execute(db);
  const measured = rows[0]!;
  return {
    name,
    period,
    limit,
    unit,
    selector: formatSelector(selector),
    project: project ?? undefined,
    model: model ?? undefined,
    ...measured,
    ...budgetStateOf(measured.spent, limit),
  };
}

/** The caller has locked the row, so each threshold is announced once in a period. */
async function check(tx: Tx, budget: Budget, mayRearm = false): Promise<BudgetView> {
  const view = await measure(tx, budget);
  const { announced } = await tx
    .selectFrom('budgets')
    .select(
      sql<number>`case period_start when ${view.periodStart} then announced_percent else 0 end`.as(
        'announced',
      ),
    )
    .where('name', '=', budget.name)
    .executeTakeFirstOrThrow();
  const reached = THRESHOLDS.filter(({ percent }) => view.percent >= percent);
  for (const { percent, state } of reached) {
    if (percent > announced) await recordEvent(tx, SYSTEM, { type: `budget.${state}`, data: view });
  }
  await tx
    .updateTable('budgets')
    .set({
      period_start: view.periodStart,
      spent: view.spent,
      announced_percent: Math.max(reached.at(-1)?.percent ?? 0, mayRearm ? 0 : announced),
      checked_at: NOW,
    })
    .where('name', '=', budget.name)
    .execute();
  return view;
}

/** Measures the budgets that no replica has measured for `everyMs`. */
async function checkBudgets(db: Db, everyMs: number): Promise<void> {
  const due = (from: Db | Tx) =>
    from.selectFrom('budgets').selectAll().where('checked_at', '<', fromNow(-everyMs));
  for (const { name } of await due(db).execute()) {
    await transact(db, async (tx) => {
      const budget = await due(tx)
        .where('name', '=', name)
        .forUpdate()
        .skipLocked()
        .executeTakeFirst();
      if (budget) await check(tx, budget);
    });
  }
}

export function budgetTimer(db: Db, everyMs: number): Timer {
  const when = sql<boolean>`exists (select from budgets where checked_at < ${fromNow(-everyMs)})`;
  return { name: 'budgets', when, run: () => checkBudgets(db, everyMs) };
}

/** A token sees a budget only if it sees every host that the budget can cover. */
export async function listBudgets(db: Db, actor: Actor): Promise<BudgetView[]> {
  requireScope(actor, 'read');
  const views: BudgetView[] = [];
  for (const budget of await db.selectFrom('budgets').selectAll().orderBy('name').execute()) {
    if (canSee(actor, budget.selector)) views.push(await measure(db, budget));
  }
  return views;
}

function requireBudgetRights(actor: Actor): void {
  requireScope(actor, 'admin');
  requireWholeFleet(actor, 'Changing a budget');
}

/** Creates or replaces a budget. A threshold that spending is now below will be announced again. */
export async function setBudget(
  db: Db,
  actor: Actor,
  name: string,
  body: BudgetBody,
): Promise<BudgetView> {
  requireBudgetRights(actor);
  const terms = {
    period: body.period,
    amount: body.limit,
    unit: body.unit,
    selector: json(parseSelector(body.selector ?? '')),
    project: body.project ? storable(body.project) : null,
    model: body.model ? storable(body.model) : null,
  };
  return transact(db, async (tx) => {
    await lockUntilCommit(tx, 'budgets');
    const others = await tx
      .selectFrom('budgets')
      .select('name')
      .where('name', '<>', name)
      .execute();
    if (others.length >= MAX_BUDGETS) {
      const message = `There are already ${MAX_BUDGETS} budgets.`;
      throw new DroverError('conflict', message, 'Remove one with `drover budget remove`.');
    }
    const budget = await tx
      .insertInto('budgets')
      .values({ name, ...terms })
      .onConflict((conflict) => conflict.column('name').doUpdateSet(terms))
      .returningAll()
      .executeTakeFirstOrThrow();
    await recordEvent(tx, actor, { type: 'budget.set', data: { name, ...body } });
    return check(tx, budget, true);
  });
}

export async function removeBudget(db: Db, actor: Actor, name: string): Promise<BudgetView> {
  requireBudgetRights(actor);
  return transact(db, async (tx) => {
    const budget = await tx
      .deleteFrom('budgets')
      .where('name', '=', name)
      .returningAll()
      .executeTakeFirst();
    if (!budget) {
      const message = `There is no budget named ${JSON.stringify(name)}.`;
      throw new DroverError('not_found', message, '`drover budget list` shows the names.');
    }
    await recordEvent(tx, actor, { type: 'budget.removed', data: { name } });
    return measure(tx, budget);
  });
}
