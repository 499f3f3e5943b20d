// What Drover reads from an inventory, held against Ansible's own `ansible-inventory --list`.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import fc from 'fast-check';
import { beforeAll, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { readInventory } from '#cli/inventory/read';
import { parseSshAddress } from '#ssh/address';
import { condaPrograms } from '#test/support/conda';
import { fixture, useFiles } from './files.ts';

const files = useFiles();
let bin = '';

beforeAll(async () => void (bin = await condaPrograms('ansible-core=2.20')), 600_000);

async function ansibleInventory(file: string, ...args: string[]) {
  const env = {
    PATH: bin,
    HOME: files.dir,
    LC_ALL: 'C.UTF-8',
    ANSIBLE_INVENTORY_UNPARSED_FAILED: 'true',
  };
  const command = [join(bin, 'ansible-inventory'), ['-i', file, '--list', ...args]] as const;
  return (await promisify(execFile)(command[0], command[1], { env, cwd: files.dir })).stdout;
}

async function byAnsible(file: string) {
  const { _meta, ...groups } = JSON.parse(await ansibleInventory(file));
  const hostsOf = (group: string): string[] => [
    ...(groups[group]?.hosts ?? []),
    ...(groups[group]?.children ?? []).flatMap(hostsOf),
  ];
  const named = Object.keys(groups).filter((group) => !['all', 'ungrouped'].includes(group));
  const hosts = hostsOf('all').flatMap((name) => {
    const variables = _meta.hostvars[name] ?? {};
    if (variables.ansible_connection === 'local') return [];
    const host = {
      host: variables.ansible_host ?? name,
      port: Number(variables.ansible_port ?? 22),
      user: variables.ansible_user?.toString(),
      groups: named.filter((group) => hostsOf(group).includes(name)).sort(),
    };
    return [[name, host]];
  });
  return Object.fromEntries(hosts);
}

async function byDrover(file: string) {
  const hosts = (await readInventory(file, {})).hosts.map(({ name, address, user, labels }) => {
    const { host, port } = parseSshAddress(address)!;
    const groups = Object.keys(labels!).map((key) => key.replace('group/', ''));
    return [name, { host, port, user, groups: groups.sort() }];
  });
  return Object.fromEntries(hosts);
}

async function expectAgreement(name: string, text: string) {
  const file = await files.save(name, text);
  const expected = await byAnsible(file);
  expect(expected).not.toEqual({});
  expect(await byDrover(file)).toEqual(expected);
  return file;
}

test.each(['hosts.ini', 'hosts.yml'])('%s, and what Ansible prints for it', async (name) => {
  const file = await expectAgreement(name, await fixture(name));
  await expectAgreement('printed.yml', await ansibleInventory(file, '--yaml'));
});

test('ranges, ports and quoting', async () => {
  const lines = [
    'a[8:11]',
    'b[008:011]',
    'c[:2]',
    'd[1:9:3]',
    'e[y:B]',
    'f[a:f:2]',
    'g[1:2]-[a:b].example.com:2200',
    '192.0.2.[1:3]',
    '[2001:db8::1]:2201',
    '2001:db8::2',
    'twice:2202',
    'twice:2203',
    'both:2204 ansible_port=2205',
    `quoted ansible_user="'ci'" ansible_port='2206' note="a # b" # comment`,
    'tight ansible_user=ci#comment',
    'numeric ansible_user=1000',
    '; comment',
    '\t indented\tansible_user=tab',
    '[g] # comment',
    'member',
    '[g:vars]',
    'ansible_user = "quoted" # comment',
    'ansible_port=2207 # comment',
  ];
  await expectAgreement('forms.ini', lines.join('\r\n'));
});

test('anchors and merges', async () => {
  const text = `
one:
  vars: &base { ansible_user: base, ansible_port: 2200 }
  hosts:
    a: &own { ansible_user: own }
    b: { <<: [*own, *base] }
    c: { <<: *base, ansible_port: "2201" }
two:
  vars: *base
  hosts: lone
empty:
`;
  await expectAgreement('merges.yaml', text);
});

test('group_vars and host_vars', async () => {
  await files.save('site/group_vars/all.yml', 'ansible_user: everyone\nansible_port: 2300');
  await files.save('site/group_vars/db/10-first.yml', 'ansible_user: first');
  await files.save('site/group_vars/db/20-second', 'ansible_user: second');
  await files.save('site/group_vars/db/notes.txt', 'ansible_user: unread');
  await files.save('site/host_vars/web-eu.json', '{"ansible_host": "192.0.2.99"}');
  await expectAgreement('site/hosts', await fixture('hosts.ini'));
});

const variables = fc.record(
  {
    ansible_user: fc.constantFrom('ann', 'bob', 'cy', 'di', 'ed'),
    ansible_port: fc.integer({ min: 1, max: 65535 }),
  },
  { requiredKeys: [] },
);
const NAMES = ['m', 'B', 'z', 'a', 'k_1'];
const group = fc.record({
  vars: fc.oneof(
    variables,
    variables.chain((own) => fc.nat(3).map((it) => ({ ...own, ansible_group_priority: it }))),
  ),
  hosts: fc.dictionary(fc.constantFrom('h1', 'h2:2200', 'h[1:3]', 'h[3:5]:2201', 'h6'), variables, {
    maxKeys: 2,
  }),
  children: fc.subarray(NAMES),
});

/** Ansible is slow to start, so each file holds many small inventories that share no name. */
const generated = fc
  .sample(fc.tuple(...NAMES.map(() => group)), { seed: 10, numRuns: 150 })
  .flatMap((groups, site) =>
    groups.map(({ vars, hosts, children }, index) => ({
      name: `s${site}_${NAMES[index]}`,
      vars,
      hosts: Object.entries(hosts).map(([host, own]) => [`s${site}-${host}`, own] as const),
      children: children.filter((it) => NAMES.indexOf(it) > index).map((it) => `s${site}_${it}`),
    })),
  );

test('precedence in generated INI', async () => {
  const assignments = (values: object) => Object.entries(values).map((pair) => pair.join('='));
  const lines = generated.flatMap(({ name, vars, hosts, children }) => [
    `[${name}]`,
    ...hosts.map(([host, own]) => [host, ...assignments(own)].join(' ')),
    `[${name}:vars]`,
    ...assignments(vars),
    `[${name}:children]`,
    ...children,
  ]);
  await expectAgreement('generated.ini', lines.join('\n'));
});

test('precedence in generated YAML', async () => {
  const groups = generated.map(({ name, vars, hosts, children }) => [
    name,
    {
      vars,
      hosts: Object.fromEntries(hosts),
      children: Object.fromEntries(children.map((child) => [child, null])),
    },
  ]);
  await expectAgreement('generated.yml', stringify(Object.fromEntries(groups)));
});

test.each([
  ['an unknown child', '[a:children]\nb'],
  ['variables of no group', '[a:vars]\nx=1'],
  ['a circle', '[a]\nh\n[a:children]\nb\n[b:children]\na'],
  ['a circle without hosts', 'h\n[a:children]\nb\n[b:children]\na'],
  ['uneven padding', 'h[01:100]'],
  ['a word that is no variable', 'h user'],
  ['an open quote', 'h a="b'],
])('both refuse %s', async (_name, text) => {
  expect(await files.refusal('bad.ini', text)).toMatch(/^bad\.ini:\d/);
  await expect(ansibleInventory(join(files.dir, 'bad.ini'))).rejects.toThrow('Failed to parse');
});
