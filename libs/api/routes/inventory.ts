import { MAX_INVENTORY_BYTES } from '#api/constants';
import {
  ImportBody,
  ImportPlan,
  ImportPlanBody,
  ImportResult,
  Inventory,
  InventoryQuery,
} from '#api/inventory';
import type { RouteTable } from './route.ts';

const HOSTS = [
  { name: 'build', address: 'build.example.com', user: 'ci', labels: { env: 'prod' } },
];
const DIGEST = '9b74c9897bac770ffc029102a200c5de0f3a1c6e5d8b47a2913e6c0d7f58b2a4';
const FIELDS = [{ field: 'labels.env', from: 'dev', to: 'prod' }];
const PLAN = {
  digest: DIGEST,
  changes: [{ host: 'build', action: 'label', fields: FIELDS, detaches: false }],
  unchanged: 0,
  keys: [],
  warnings: [],
};

export const INVENTORY_ROUTES = {
  'GET /v1/inventory': {
    id: 'exportInventory',
    summary: 'List hosts in the form that an import takes',
    scope: 'read',
    query: InventoryQuery,
    reply: Inventory,
    example: { reply: { hosts: HOSTS } },
  },
  'POST /v1/inventory/plans': {
    id: 'planImport',
    summary: 'Show what an import would change',
    scope: 'hosts:write',
    isRead: true,
    bodyLimit: MAX_INVENTORY_BYTES,
    body: ImportPlanBody,
    reply: ImportPlan,
    example: { body: { hosts: HOSTS }, reply: PLAN },
  },
  'POST /v1/inventory/imports': {
    id: 'importInventory',
    summary: "Make all of a plan's changes, or none",
    scope: 'hosts:write',
    repeatable: true,
    bodyLimit: MAX_INVENTORY_BYTES,
    body: ImportBody,
    reply: ImportResult,
    example: { body: { hosts: HOSTS, digest: DIGEST }, reply: { ...PLAN, remnants: [] } },
  },
} satisfies RouteTable;
