import { type Static, Type } from 'typebox';
import { CLOSED, patterned } from './common.ts';
import { Selector, SelectorFilter } from './label-schemas.ts';

const USAGE_GROUPS = ['day', 'host', 'project', 'model'] as const;
export type UsageGroup = (typeof USAGE_GROUPS)[number];

const GROUP = `(${USAGE_GROUPS.join('|')})`;
const Day = patterned('^\\d{4}-\\d\\d-\\d\\d$', 'must be a date such as 2026-03-02', {
  description: 'A day in UTC, as YYYY-MM-DD',
});
const Project = Type.String({ minLength: 1, maxLength: 1024, description: "A project's path" });
const Model = Type.String({ minLength: 1, maxLength: 256, description: 'As the host names it' });

export const UsageQuery = Type.Object(
  {
    groupBy: Type.Optional(
      patterned(
        `^${GROUP}(,${GROUP}){0,3}$`,
        `must be some of ${USAGE_GROUPS.join(', ')}, with commas between`,
        { description: `Some of ${USAGE_GROUPS.join(', ')}, with commas between. Default: day` },
      ),
    ),
    from: Type.Optional({ ...Day, description: 'The first day. Default: 29 days before `to`' }),
    to: Type.Optional({ ...Day, description: 'The last day. Default: today, in UTC' }),
    host: Type.Optional(Type.String({ minLength: 1, maxLength: 256 })),
    selector: Type.Optional(SelectorFilter),
    project: Type.Optional(Project),
    model: Type.Optional(Model),
    format: Type.Optional(Type.Enum(['json', 'csv'], { description: 'Default: json' })),
  },
  CLOSED,
);
export type UsageQuery = Static<typeof UsageQuery>;

const amounts = {
  turns: Type.Integer({ description: 'Finished turns that reported tokens or a cost' }),
  inputTokens: Type.Integer(),
  outputTokens: Type.Integer(),
  cacheReadTokens: Type.Integer(),
  cacheWriteTokens: Type.Integer(),
  thoughtTokens: Type.Integer({ description: 'A part of `outputTokens`, where it is reported' }),
  totalTokens: Type.Integer({
    description: 'Only a lower bound, unless the next two are 0. So are the other counts.',
  }),
  turnsWithPartialTokens: Type.Integer({
    description: 'These may have spent more than is counted',
  }),
  turnsWithoutTokens: Type.Integer({
    description: 'Their tokens are unknown. Only those with a cost are in `turns`.',
  }),
  cost: Type.Record(Type.String(), Type.Number(), {
    description: "The hosts' estimates, by currency. Empty if none was reported.",
    examples: [{ USD: 1.25 }],
  }),
  turnsWithoutCost: Type.Integer(),
};

export const UsageTotal = Type.Object(amounts);
export type UsageTotal = Static<typeof UsageTotal>;

export const UsageRow = Type.Object({
  day: Type.Optional(Day),
  host: Type.Optional(Type.String()),
  project: Type.Optional(Type.String()),
  model: Type.Optional(Type.String()),
  ...amounts,
});
export type UsageRow = Static<typeof UsageRow>;

export const UsageReport = Type.Object({
  from: Day,
  to: Day,
  groupBy: Type.Array(Type.Enum(USAGE_GROUPS)),
  rows: Type.Array(UsageRow, {
    description: 'Sorted by the groups. One without usage has no row.',
  }),
  total: UsageTotal,
});
export type UsageReport = Static<typeof UsageReport>;

export const BudgetPeriod = Type.Enum(['day', 'week', 'month'], {
  description: 'Of the calendar, in UTC. A week begins on Monday.',
});
export type BudgetPeriod = Static<typeof BudgetPeriod>;

export const BudgetParams = Type.Object({
  name: patterned(
    '^[A-Za-z0-9][\\w.-]{0,63}$',
    'must be up to 64 letters, digits and ._- , starting with a letter or digit',
  ),
});

const terms = {
  period: BudgetPeriod,
  limit: Type.Number({ minimum: 0.0001, maximum: 1e15 }),
  unit: patterned('^(tokens|[A-Z]{3})$', 'must be tokens, or a currency such as USD', {
    description: '`tokens`, or a currency such as `USD`',
  }),
  project: Type.Optional(Project),
  model: Type.Optional(Model),
};

export const BudgetBody = Type.Object({ ...terms, selector: Type.Optional(Selector) }, CLOSED);
export type BudgetBody = Static<typeof BudgetBody>;

export const BudgetView = Type.Object({
  name: Type.String(),
  ...terms,
  selector: SelectorFilter,
  periodStart: Day,
  spent: Type.Number({ description: 'In this period' }),
  incompleteTurns: Type.Integer({
    description:
      'Turns of this period whose spending in this unit is unknown or partial. With any, `spent` and `percent` are lower bounds.',
  }),
  percent: Type.Integer({ description: 'Rounded down' }),
  state: Type.Enum(['ok', 'warning', 'exceeded'], { description: 'Changes at 80% and at 100%' }),
});
export type BudgetView = Static<typeof BudgetView>;

export const BudgetList = Type.Object({ budgets: Type.Array(BudgetView) });
export type BudgetList = Static<typeof BudgetList>;
