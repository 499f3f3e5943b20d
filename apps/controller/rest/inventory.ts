import {
  ImportBody,
  ImportPlan,
  ImportPlanBody,
  ImportResult,
  Inventory,
  InventoryQuery,
  MAX_INVENTORY_BYTES,
} from '#api/inventory';
import { parseSelector } from '#api/labels';
import { applyImport } from '#automation/inventory/apply';
import { exportInventory } from '#automation/inventory/export';
import { planImport } from '#automation/inventory/plan';
import type { Services } from '#controller/services';
import { type Api, described, REPEATABLE } from './api.ts';

export function inventoryRoutes(api: Api, { fleet }: Pick<Services, 'fleet'>): void {
  api.get(
    '/inventory',
    {
      schema: {
        ...described('exportInventory', 'List hosts in the form that an import takes', 'read'),
        querystring: InventoryQuery,
        response: { 200: Inventory },
      },
    },
    ({ actor, query }) => exportInventory(fleet.db, actor, parseSelector(query.selector ?? '')),
  );

  api.post(
    '/inventory/plans',
    {
      bodyLimit: MAX_INVENTORY_BYTES,
      config: { retry: { isRead: () => true } },
      schema: {
        ...described('planImport', 'Show what an import would change', 'hosts:write'),
        body: ImportPlanBody,
        response: { 200: ImportPlan },
      },
    },
    ({ actor, body }) => planImport(fleet, actor, body),
  );

  api.post(
    '/inventory/imports',
    {
      bodyLimit: MAX_INVENTORY_BYTES,
      config: REPEATABLE,
      schema: {
        ...described('importInventory', "Make all of a plan's changes, or none", 'hosts:write'),
        body: ImportBody,
        response: { 200: ImportResult },
      },
    },
    ({ actor, body }) => applyImport(fleet, actor, body),
  );
}
