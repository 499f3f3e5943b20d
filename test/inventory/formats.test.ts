import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { MAX_INVENTORY_BYTES } from '#api/constants';
import { readInventory } from '#cli/inventory/read';
import { fixture, useFiles } from './files.ts';

const files = useFiles();
const SAMPLES = ['hosts.ini', 'hosts.yml', 'hosts.csv', 'drover.yaml'];

async function sample(name: string) {
  return files.hosts(name, await fixture(name));
}

test('an Ansible inventory gives hosts with their groups as labels, from INI or YAML', async () => {
  const hosts = await sample('hosts.ini');
  expect(hosts.map(({ name, address, user }) => `${name} ${user}@${address}`)).toEqual([
    'solo.example.com ci@solo.example.com:2200',
    'web01.example.com ops@web01.example.com',
    'web02.example.com ops@web02.example.com',
    'web03.example.com ops@web03.example.com',
    'web-eu deploy@192.0.2.10:2222',
    'db-a postgres@db-a',
    'db-b postgres@db-b',
    'db6 postgres@2001:db8::6',
  ]);
  expect(hosts[5]?.labels).toEqual({ 'group/db': 'true', 'group/prod': 'true' });
  expect(hosts[5]?.jumps).toEqual([{ address: 'jump@bastion.example.com:2022' }]);
  expect(hosts[7]?.roots).toEqual(['/srv/app', '/srv/data']);
  expect(await sample('hosts.yml')).toEqual(hosts);
});

test('INI is read whatever its file is called', async () => {
  expect(await files.hosts('ini.yml', await fixture('hosts.ini'))).toEqual(
    await sample('hosts.ini'),
  );
  for (const text of ['[web]\nh\n', '# all\nh ansible_user=ci\n', 'h\n']) {
    expect(await files.hosts('ini.yaml', text)).toMatchObject([{ name: 'h' }]);
  }
});

test('the files of a directory are one inventory, in the order of their names', async () => {
  const contents = {
    '10-web.ini': '[web]\nw1 ansible_user=first',
    '20-more/db.yml': 'db: {hosts: {d1: , w1: {ansible_user: second}}}',
    '30-groups': '[prod:children]\nweb\ndb\n[db:vars]\nansible_port=2200',
    'group_vars/prod.yml': 'ansible_user: ops',
    'README.md': 'These are our hosts.',
    '.hidden': 'h1',
    '10-web.ini~': 'h2',
  };
  for (const [name, text] of Object.entries(contents)) await files.save(`site/${name}`, text);

  expect((await readInventory(join(files.dir, 'site'), {})).hosts).toMatchObject([
    { name: 'w1', user: 'second', address: 'w1:2200', labels: { 'group/prod': 'true' } },
    { name: 'd1', user: 'ops', source: expect.stringContaining('db.yml:1') },
  ]);
  await files.save('site/40-cloud.py', '#!/usr/bin/env python3');
  await expect(readInventory(join(files.dir, 'site'), {})).rejects.toThrow(/40-cloud.*a program/);
});

test('a ProxyCommand that only jumps is a jump host', async () => {
  const jumpsOf = async (args: string) =>
    (await files.hosts('a.ini', `h\n[all:vars]\nansible_ssh_common_args='${args}'`))[0]?.jumps;

  expect(await jumpsOf('-o ProxyCommand="ssh -W %h:%p -q -p 2200 -J a ci@gate"')).toEqual([
    { address: 'a' },
    { address: 'gate:2200', user: 'ci' },
  ]);
  expect(await jumpsOf('-o ProxyCommand="ssh -W %h:%p -l a b@gate"')).toEqual([
    { address: 'gate', user: 'a' },
  ]);
});

test('a row of CSV is a host', async () => {
  expect((await sample('hosts.csv'))[1]).toEqual({
    name: 'build-2',
    address: '192.0.2.20:2222',
    user: 'ci',
    roots: ['/srv/app', '/srv/café'],
    labels: { env: 'prod', team: 'web', gpu: 'a100' },
  });
  expect(await files.hosts('a.csv', 'host,port\na,22.0')).toEqual([{ name: 'a', address: 'a:22' }]);
});

test("a label in Drover's YAML stays the text that it is", async () => {
  const [host] = await sample('drover.yaml');
  expect(host?.labels).toEqual({ env: 'prod', python: '3.10', gpu: 'no' });
});

describe.each(SAMPLES)('%s gives the same hosts', (name) => {
  test.each<[string, (text: string) => string]>([
    ['with a byte order mark and CRLF', (text) => `\uFEFF${text.replaceAll('\n', '\r\n')}`],
    ['with CR', (text) => text.replaceAll('\n', '\r')],
    ['with blank lines and trailing spaces', (text) => `\n${text.replaceAll('\n', '  \n\n')}`],
    ['without a last newline', (text) => text.trimEnd()],
  ])('%s, with or without an extension', async (_how, change) => {
    const text = change(await fixture(name));
    expect(await files.hosts(name, text)).toEqual(await sample(name));
    expect(await files.hosts('unnamed', text)).toEqual(await sample(name));
  });
});

test.each([
  ['semicolons', 'sep=;\nname;address;user\na;192.0.2.1;ci'],
  ['tabs', 'name\taddress\tuser\na\t192.0.2.1\tci'],
  ['other headings', 'User Name,IP Address,Hostname,Notes\nci,192.0.2.1,a,"two\nlines"'],
  ['a title and empty rows', 'Our hosts,,\n,,\nName,Address,User\n,,\na,192.0.2.1,ci\n,,'],
  ['quotes and spaces', '"name", "address", "user"\n"a" , " 192.0.2.1", ci\u00A0'],
  ['row numbers and empty columns', ',name,address,user,,\n0,a,192.0.2.1,ci,,'],
  ['a comment and a second header', 'name,ip,user\n# old,x,y\nname,ip,user\na,192.0.2.1,ci'],
])('CSV with %s', async (_how, text) => {
  const expected = [{ name: 'a', address: '192.0.2.1', user: 'ci' }];
  expect(await files.hosts('saved.csv', text)).toEqual(expected);
});

test.each([
  ['a.ini', 'ok\nweb[3:1]', /^a\.ini:2: .*ascending range/],
  ['a.ini', '[a]\nh\n[a:vars]\nansible_port=ssh', /^a\.ini:4: "ssh" is not a port/],
  ['a.ini', '[a]\nh\n[a:vars]\nansible_user=ci # us', /^a\.ini:4: .*comment/],
  ['a.ini', '[a:children]\nwbe', /^a\.ini:2: There is no group "wbe"/],
  ['a.ini', 'h\n[a:children]\nb\n[b:children]\na', /^a\.ini:2: .*its own child/],
  ['a.ini', 'a b\nok\nc d', /^a\.ini:1: .*\na\.ini:3: /],
  ['a.ini', '\nh ansible_private_key_file=/nowhere', /^a\.ini:2: Cannot read \/nowhere/],
  ['a.yml', 'all:\n  hosts:\n\th:', /^a\.yml:3: .*Tabs/],
  ['a.yml', 'all:\n  hosts:\n    h:\n    h:', /^a\.yml:4: "h" is also at a\.yml:3/],
  ['a.yml', 'all:\n  host:\n    h:', /^a\.yml:2: .*hosts, vars or children/],
  ['a.yml', 'hosts:\n  - name: a\n    adress: b', /^a\.yml:3: .*no field "adress"/],
  ['a.yml', 'all:\n  hosts:\n\u00A0\u00A0\u00A0h:', /^a\.yml:3: .*no-break space/],
  ['a.yml', 'version: 2\nhosts: []', /^a\.yml:1: .*version 1/],
  ['a.csv', 'a,192.0.2.1', /^a\.csv:1: .*header/],
  ['a.csv', 'name,ip,notes\na,b,"x\ny"\n\nc,,', /^a\.csv:5: This row has no address/],
  ['a.csv', 'name,ip,roots\na,b,/x,/y', /^a\.csv:2: Column 4 has a value and no heading/],
  ['a.csv', 'name,ip\na,"b', /^a\.csv:2: A quote/],
  ['a.csv', 'ip,port\nb:22,23', /^a\.csv:2: .*has a port, and 23 is another/],
  ['a.csv', Buffer.from('\uFEFFname,ip\na,b', 'utf16le'), /^a\.csv:1: .*UTF-16.*CSV UTF-8/],
  ['a.csv', Buffer.from('ip,roots\nb,/café', 'latin1'), /^a\.csv:2: .*not UTF-8/],
])('a mistake is named with its line: %s %j', async (name, text, message) => {
  expect(await files.refusal(name, text)).toMatch(message);
});

test('what Ansible would run is refused, and is not run', async () => {
  const touch = `touch ${join(files.dir, 'ran')}`;
  const cases: [string, string, string][] = [
    ['script', `#!/bin/sh\n${touch}`, 'is a program'],
    ['a.ini', `h ansible_host="{{ lookup('pipe', '${touch}') }}"`, 'is a template'],
    ['a.ini', `h ansible_ssh_common_args='-o ProxyCommand="${touch}"'`, 'has ProxyCommand'],
    ['a.yml', 'plugin: constructed', 'dynamic inventory'],
    ['a.yml', 'all: {hosts: {h: {ansible_user: !vault x}}}', 'has the tag "!vault"'],
  ];
  for (const [name, text, cause] of cases) expect(await files.refusal(name, text)).toContain(cause);
  expect(existsSync(join(files.dir, 'ran'))).toBe(false);
});

test('a password is neither taken nor shown', async () => {
  const read = await files.read('a.ini', 'h ansible_password=hunter2 unused="{{ x }}"');
  expect(read.notes.join()).toContain('does not use the passwords of: h');
  expect(JSON.stringify(read)).not.toContain('hunter2');
  expect(await files.refusal('a.ini', 'h ansible_password=my hunter2')).not.toContain('hunter2');
});

const ALIASES = Array.from({ length: 30 }, (_, i) => `k${i + 1}: &k${i + 1} [*k${i}, *k${i}]`);

test.each([
  ['a file', 'a.ini', '#'.repeat(MAX_INVENTORY_BYTES + 1), 'more than 8192 KiB'],
  ['a line', 'a.ini', `h a=${'b'.repeat(70_000)}`, 'over 65536 characters'],
  ['a range', 'a.ini', 'h[0:999][0:999999999999]', 'over 10000 hosts'],
  ['several ranges', 'a.ini', 'a[1:6000]\nb[1:6000]', 'over 10000 hosts'],
  ['a table', 'a.csv', `ip\n${'h\n'.repeat(10_001)}`, 'over 10000 hosts'],
  ['aliases', 'a.yml', ['k0: &k0 x', ...ALIASES].join('\n'), 'over 1000000 values'],
  ['nesting', 'a.yml', `${'['.repeat(100)}${']'.repeat(100)}`, '64 levels'],
])('%s past its limit is refused', async (_what, name, text, message) => {
  expect(await files.refusal(name, text)).toContain(message);
});
