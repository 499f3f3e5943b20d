import type { Examples } from './example.ts';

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

export const INVENTORY: Examples = {
  exportInventory: { reply: { hosts: HOSTS } },
  planImport: { body: { hosts: HOSTS }, reply: PLAN },
  importInventory: { body: { hosts: HOSTS, digest: DIGEST }, reply: { ...PLAN, remnants: [] } },
};
