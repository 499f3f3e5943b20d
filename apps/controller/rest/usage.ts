import { Type } from 'typebox';
import { NoticeList } from '#api/notices';
import {
  BudgetBody,
  BudgetList,
  BudgetParams,
  BudgetView,
  UsageQuery,
  UsageReport,
} from '#api/usage';
import type { Services } from '#controller/services';
import { listBudgets, removeBudget, setBudget } from '#usage/budgets';
import { usageCsv } from '#usage/csv';
import { reportUsage } from '#usage/report';
import { type Api, described } from './api.ts';

const JSON_OR_CSV = {
  description: 'The report, or with `format=csv` its rows',
  content: { 'application/json': { schema: UsageReport }, 'text/csv': { schema: Type.String() } },
};

export function usageRoutes(api: Api, services: Pick<Services, 'fleet' | 'notices'>): void {
  const { db } = services.fleet;

  api.get(
    '/usage',
    {
      schema: {
        ...described('getUsage', 'Tokens and cost, by day, host, project or model', 'read'),
        querystring: UsageQuery,
        response: { 200: JSON_OR_CSV },
      },
    },
    async ({ actor, query }, reply) => {
      const report = await reportUsage(db, actor, query);
      if (query.format !== 'csv') return report;
      reply.type('text/csv; charset=utf-8').headers({
        'content-disposition': `attachment; filename="usage-${report.from}-${report.to}.csv"`,
        'x-content-type-options': 'nosniff',
      });
      return usageCsv(report);
    },
  );

  api.get(
    '/budgets',
    {
      schema: {
        ...described('listBudgets', 'List every budget, with what it has spent', 'read'),
        response: { 200: BudgetList },
      },
    },
    async ({ actor }) => ({ budgets: await listBudgets(db, actor) }),
  );

  api.put(
    '/budgets/:name',
    {
      schema: {
        ...described('setBudget', 'Create or replace a budget', 'admin', 'whole fleet'),
        params: BudgetParams,
        body: BudgetBody,
        response: { 200: BudgetView },
      },
    },
    ({ actor, params, body }) => setBudget(db, actor, params.name, body),
  );

  api.delete(
    '/budgets/:name',
    {
      schema: {
        ...described('removeBudget', 'Remove a budget', 'admin', 'whole fleet'),
        params: BudgetParams,
        response: { 200: BudgetView },
      },
    },
    ({ actor, params }) => removeBudget(db, actor, params.name),
  );

  api.get(
    '/notices',
    {
      schema: {
        ...described('listNotices', 'Offline hosts, and budgets at 80% or more', 'read'),
        response: { 200: NoticeList },
      },
    },
    ({ actor }) => services.notices.list(actor),
  );
}
