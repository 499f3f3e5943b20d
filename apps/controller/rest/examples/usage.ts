import { type Examples, NOW } from './example.ts';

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
const FOUND = {
  id: '01JD8X',
  ref: 'build:01JD8X',
  title: 'Fix the flaky test',
  project: 'app',
  state: 'idle',
  age: '5m',
  host: 'build',
  updatedAt: NOW,
};
const HIT = {
  transcriptKey: 'apptranscript-item-v2:turn_m1:0:0',
  position: { entry: 1, item: 0 },
  snippet: [{ text: 'Fix the ' }, { text: 'flaky', match: true }, { text: ' test' }],
};

export const SEARCH: Examples = {
  searchSessions: {
    reply: {
      live: [FOUND],
      past: [],
      inSessions: [{ ...FOUND, hits: [HIT], hitCount: 1 }],
      scope: 'all',
    },
  },
};

export const USAGE: Examples = {
  getUsage: {
    reply: {
      from: '2026-02-01',
      to: '2026-03-02',
      groupBy: ['day'],
      rows: [{ day: '2026-03-02', ...SPENT }],
      total: SPENT,
    },
    text:
      'day,turns,input_tokens,output_tokens,cache_read_tokens,total_tokens,turns_without_cost,cost_usd\n' +
      '2026-03-02,12,84000,9500,410000,503500,0,1.25\n',
  },
  listBudgets: { reply: { budgets: [BUDGET] } },
  setBudget: { ...ON_BUDGET, body: TERMS, reply: BUDGET },
  removeBudget: { ...ON_BUDGET, reply: BUDGET },
  listNotices: {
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
};
