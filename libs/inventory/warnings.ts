// Warnings to show before an import is confirmed.
import { FLEET_KEY } from '#api/constants';
import type { HostChange, InventoryHost } from '#api/inventory';
import { MAX_TOMBSTONES } from '#hosts/tombstones';
import { loginName, parseSshAddress } from '#ssh/address';
import type { Compared, Shape } from './compare.ts';
import { someOf } from './problems.ts';

interface Listed {
  given: InventoryHost;
  change: HostChange;
  after: Shape;
}

function lacksUploadedKey({ given, after }: Listed): boolean {
  const hops = [after, ...after.jumps];
  return [given, ...(given.jumps ?? [])].some(
    (login, index) => login.uploadedKey && hops[index]?.key === FLEET_KEY,
  );
}

const RULES: [warning: string, applies: (host: Listed) => boolean][] = [
  ["An export holds no keys, so Drover's own takes the place of an uploaded one", lacksUploadedKey],
  [
    'Without a user, the login is the account that the replica runs as',
    ({ change, after }) => change.action === 'add' && !loginName(after.entry),
  ],
  [
    'No host key is pinned yet, so the first one seen is trusted, unless that is turned off',
    ({ change, after }) =>
      change.fields.some(({ field }) => /(^|^jumps\.\d\.)(address|hostKey)$/.test(field)) &&
      [after, ...after.jumps].some(({ hostKey }) => !hostKey),
  ],
  [
    'A pinned host key is replaced, so check that the new one is right',
    ({ change }) =>
      change.fields.some(
        ({ field, from, to }) => /^(jumps\.\d\.)?hostKey$/.test(field) && from && to,
      ),
  ],
];

function accountOf({ entry, key, jumps }: Shape): string {
  const { host, port } = parseSshAddress(entry.address) ?? {};
  const way = jumps.map(({ address }) => address);
  return JSON.stringify([host?.toLowerCase(), port, loginName(entry), key, way]);
}

function addedTwice(hosts: Listed[]): Listed[] {
  const counts = new Map<string, number>();
  const accounts = hosts.map(({ after }) => accountOf(after));
  for (const account of accounts) counts.set(account, (counts.get(account) ?? 0) + 1);
  return hosts.filter(
    ({ change }, i) => change.action === 'add' && counts.get(accounts[i] ?? '') !== 1,
  );
}

export function warningsOf(
  listed: [InventoryHost, { change: HostChange; compared?: Compared }][],
  removals: number,
): string[] {
  const hosts = listed.flatMap(([given, { change, compared }]) =>
    compared ? { given, change, after: compared.after } : [],
  );
  const concerned: [string, Listed[]][] = [
    ...RULES.map(([warning, applies]): [string, Listed[]] => [warning, hosts.filter(applies)]),
    ['One account is listed under several names, and only one can own its hub', addedTwice(hosts)],
  ];
  const forgotten = `Drover remembers ${MAX_TOMBSTONES} removed hosts, so the sessions of the others are no longer listed.`;
  return concerned
    .filter(([, some]) => some.length > 0)
    .map(([warning, some]) => `${warning}: ${someOf(some.map(({ given }) => given.name))}.`)
    .concat(removals > MAX_TOMBSTONES ? forgotten : []);
}
