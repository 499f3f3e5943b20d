import { parseSelector } from '#api/labels';
import type { INVENTORY_ROUTES } from '#api/routes/inventory';
import type { Handlers } from '#controller/rest/serve';
import type { Services } from '#controller/services';
import { applyImport } from '#inventory/apply';
import { exportInventory } from '#inventory/export';
import { planImport } from '#inventory/plan';

export function inventoryHandlers(services: Services): Handlers<typeof INVENTORY_ROUTES> {
  const { db } = services;
  return {
    'GET /v1/inventory': ({ actor, query }) =>
      exportInventory(db, actor, parseSelector(query.selector ?? '')),
    'POST /v1/inventory/plans': ({ actor, body }) => planImport(services, actor, body),
    'POST /v1/inventory/imports': ({ actor, body }) => applyImport(services, actor, body),
  };
}
