import type { USAGE_ROUTES } from '#api/routes/usage';
import type { Handlers } from '#controller/rest/serve';
import type { Services } from '#controller/services';
import { listBudgets, removeBudget, setBudget } from '#usage/budgets';
import { usageCsv } from '#usage/csv';
import { reportUsage } from '#usage/report';

export function usageHandlers(services: Services): Handlers<typeof USAGE_ROUTES> {
  const { db } = services;
  return {
    'GET /v1/usage': async ({ actor, query }, reply) => {
      const report = await reportUsage(db, actor, query);
      if (query.format !== 'csv') return report;
      reply.type('text/csv; charset=utf-8').headers({
        'content-disposition': `attachment; filename="usage-${report.from}-${report.to}.csv"`,
        'x-content-type-options': 'nosniff',
      });
      return usageCsv(report);
    },
    'GET /v1/budgets': async ({ actor }) => ({ budgets: await listBudgets(db, actor) }),
    'PUT /v1/budgets/{name}': ({ actor, params, body }) => setBudget(db, actor, params.name, body),
    'DELETE /v1/budgets/{name}': ({ actor, params }) => removeBudget(db, actor, params.name),
    'GET /v1/notices': ({ actor }) => services.notices.list(actor),
  };
}
