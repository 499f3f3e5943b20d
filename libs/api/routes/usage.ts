import { NoticeList } from '#api/notices';
import {
  BudgetBody,
  BudgetList,
  BudgetParams,
  BudgetView,
  UsageQuery,
  UsageReport,
} from '#api/usage';
import type { RouteTable } from './route.ts';

const SPENT = {
  turns: 12,
  inputTokens: 84_000,
  outputTokens: 9_500,
  cacheReadTokens: 410_000,
  cacheWriteTokens: 20_000,
  thoughtTokens: 3_000,
  totalTokens: 523_500,
  turnsWithPartialTokens: 1,
  turnsWithoutTokens: 0,
  cost: { USD: 1.25 },
  turnsWithoutCost: 0,
};
const TERMS = { period: 'month', limit: 500, unit: 'USD', selector: 'team=ml' };
const BUDGET = {
  name: 'ml',
  ...TERMS,
  periodStart: '2026-03-01',
  spent: 412.5,
  incompleteTurns: 0,
  percent: 82,
  state: 'warning',
};
const ON_BUDGET = { params: { name: BUDGET.name } };

export const USAGE_ROUTES = {
  'GET /v1/usage': {
    id: 'getUsage',
    summary: 'Tokens and cost, by day, host, project or model',
    scope: 'read',
    query: UsageQuery,
    reply: UsageReport,
    textReplies: {
      'text/csv':
        'day,turns,input_tokens,output_tokens,cache_read_tokens,total_tokens,turns_without_cost,cost_usd,cache_write_tokens,thought_tokens,turns_with_partial_tokens\n' +
        '2026-03-02,12,84000,9500,410000,523500,0,1.25,20000,3000,1\n',
    },
    replyDescription: 'The report, or with `format=csv` its rows',
    example: {
      reply: {
        from: '2026-02-01',
        to: '2026-03-02',
        groupBy: ['day'],
        rows: [{ day: '2026-03-02', ...SPENT }],
        total: SPENT,
      },
    },
  },
  'GET /v1/budgets': {
    id: 'listBudgets',
    summary: 'List every budget, with what it has spent',
    scope: 'read',
    reply: BudgetList,
    example: { reply: { budgets: [BUDGET] } },
  },
  'PUT /v1/budgets/{name}': {
    id: 'setBudget',
    summary: 'Create or replace a budget',
    scope: 'admin',
    wholeFleet: true,
    params: BudgetParams,
    body: BudgetBody,
    reply: BudgetView,
    example: { ...ON_BUDGET, body: TERMS, reply: BUDGET },
  },
  'DELETE /v1/budgets/{name}': {
    id: 'removeBudget',
    summary: 'Remove a budget',
    scope: 'admin',
    wholeFleet: true,
    params: BudgetParams,
    reply: BudgetView,
    example: { ...ON_BUDGET, reply: BUDGET },
  },
  'GET /v1/notices': {
    id: 'listNotices',
    summary: 'Offline hosts, and budgets at 80% or more',
    scope: 'read',
    reply: NoticeList,
    example: {
      reply: {
        notices: [
          {
            id: 'hostOffline:build',
            kind: 'hostOffline',
            subject: 'build',
            affectedSessions: 2,
            message: 'build is offline.',
          },
        ],
      },
    },
  },
} satisfies RouteTable;
