import { parseSelector } from '#api/labels';
import type { INVENTORY_ROUTES } from '#api/routes/inventory';
import type { Handlers } from '#controller/rest/serve';
import type { Services } from '#controller/services';
import { applyImport } from '#inventory/apply';
import { exportInventory } from '#inventory/export';
import { planImport } from '#inventory/plan';

export function inventoryHandlers({ fleet }: Services): Handlers<typeof INVENTORY_ROUTES> {
  return {
    'GET /v1/inventory': ({ actor, query }) =>
      exportInventory(fleet.db, actor, parseSelector(query.selector ?? '')),
    'POST /v1/inventory/plans': ({ actor, body }) => planImport(fleet, actor, body),
    'POST /v1/inventory/imports': ({ actor, body }) => applyImport(fleet, actor, body),
  };
}
