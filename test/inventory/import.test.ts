import { execFileSync } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { publicKeyOf } from '#ssh/keys';
import { Cli } from '#test/cli/command';
import { useFleet } from '#test/support/fleet';
import { fixturePath, useFiles } from './files.ts';

const fleet = useFleet();
const files = useFiles();
const cli = Cli.of(fleet);

function plan(body: object, api = fleet.api) {
  return api.send('POST', '/v1/inventory/plans', body);
}

async function apply(body: object, api = fleet.api) {
  const { digest } = await api.post('/v1/inventory/plans', body);
  return api.send('POST', '/v1/inventory/imports', { ...body, digest });
}

async function exported() {
  return (await fleet.api.get('/v1/inventory')).hosts;
}

async function names() {
  return (await exported()).map(({ name }: { name: string }) => name);
}

function history() {
  return fleet.sql(
    `select type, host, data from events where type ~ '^(host|inventory)' order by id`,
  );
}

test('an import shows its plan, needs a yes, and changes nothing the second time', async () => {
  const file = fixturePath('hosts.ini');
  const unconfirmed = await cli.refusal('host', 'import', file);
  expect(unconfirmed).toContain('+ web-eu\n    address: 192.0.2.10:2222');
  expect(unconfirmed).toContain('8 to add, 0 to change, 0 to remove, 0 unchanged.');
  expect(await names()).toEqual([]);

  await cli.ok('host', 'import', file, '--yes');
  const events = await history();
  expect(events.map(({ type }) => type)).toEqual([
    ...Array(8).fill('host.added'),
    'inventory.imported',
  ]);
  expect(events.at(-1).data).toEqual({ added: 8, updated: 0, labelled: 0, removed: 0 });

  const again = await cli.json('host', 'import', file, '--prune');
  expect(again).toMatchObject({ changes: [], unchanged: 8, applied: false });
  const { stdout } = await cli.feed(await cli.ok('host', 'export'), 'host', 'import', '-');
  expect(stdout).toContain('0 to add, 0 to change, 0 to remove, 8 unchanged.');
  expect(await history()).toEqual(events);
});

test('--prune removes within its selector, and other labels and the generation stay', async () => {
  await fleet.api.ok('PATCH', '/v1/hosts/web-eu/labels', { labels: { team: 'ml' } });
  const { generation } = await fleet.api.host('web-eu');
  const file = await files.save(
    'less.ini',
    '[eu]\nweb-eu ansible_host=192.0.2.10 ansible_port=2222',
  );
  const limits = ['--selector', 'group/prod=true', '--exclude', 'db-*'];
  await cli.ok('host', 'import', file, '--prune', ...limits, '--yes');
  expect(await names()).toEqual(['db-a', 'db-b', 'solo.example.com', 'web-eu']);
  const after = await fleet.api.host('web-eu');
  expect(after).toMatchObject({ generation, user: 'deploy' });
  expect(after.labels).toEqual({ team: 'ml', 'group/eu': 'true' });
  expect((await plan({ hosts: [], prune: true })).body.detail).toContain('remove them all');
});

test("the registry's refusals name their lines, and nothing is added", async () => {
  const before = await exported();
  const file = await files.save('bad.csv', 'name,ip\nfine,a\nno good,b\nfine,c\nd,e f');
  const said = await cli.refusal('host', 'import', file, '--yes');
  expect(said).toMatch(/bad\.csv:3: .*name takes.*\n.*bad\.csv:4: .*also listed.*\n.*bad\.csv:5: /);
  expect(await exported()).toEqual(before);
});

test('a change that fails late undoes those before it', async () => {
  const [before, events] = [await exported(), await history()];
  const machine = await fleet.newMachine();
  const publicKey = publicKeyOf(await readFile(machine.keyPath, 'utf8'));
  const hosts = [
    { name: 'new', address: 'new.example.com' },
    { name: 'db-a', address: 'moved.example.com' },
    { name: 'keyless', address: 'keyless.example.com', key: 'k' },
  ];
  const { body } = await apply({ hosts, keys: { k: { publicKey } } });
  expect(body.detail).toMatch(/"keyless".*has no privateKey/);
  expect([await exported(), await history()]).toEqual([before, events]);
});

test('a plan is refused once one of its hosts has been edited', async () => {
  const hosts = [{ name: 'db-b', address: 'db-b', user: 'planned' }];
  const { digest } = (await plan({ hosts })).body;
  await fleet.api.ok('PATCH', '/v1/hosts/db-b', { roots: ['/srv'] });
  const { body } = await fleet.api.send('POST', '/v1/inventory/imports', { hosts, digest });
  expect(body.code).toBe('stale_entry');
  expect((await fleet.api.host('db-b')).user).toBe('postgres');
});

test('a limited token neither sees nor touches other hosts', async () => {
  const limited = await fleet.api.withToken(['read', 'hosts:write'], { selector: 'team=ml' });
  const { hosts } = await limited.get('/v1/inventory');
  expect(hosts).toMatchObject([{ name: 'web-eu' }]);
  expect((await plan({ hosts, prune: true }, limited)).body.changes).toEqual([]);
  const refusalOf = async (host: object) => (await plan({ hosts: [host] }, limited)).body;
  const hidden = await refusalOf({ name: 'db-a', address: 'db-a' });
  const absent = await refusalOf({ name: 'db-z', address: 'db-z' });
  expect(hidden).toMatchObject({ code: 'forbidden', detail: absent.detail.replace('-z', '-a') });
  expect((await refusalOf({ ...hosts[0], labels: {} })).code).toBe('forbidden');
  expect((await apply({ hosts: [{ ...hosts[0], roots: ['/srv'] }] }, limited)).status).toBe(200);
  expect((await plan({ hosts }, await fleet.api.withToken(['read']))).status).toBe(403);
});

test('a host is imported with its key and attached, and attached again after an edit', async () => {
  const { name, address, user, keyPath, home } = await fleet.newMachine();
  const table = (root: string) =>
    files.save(
      'real.csv',
      `name,address,user,key file,roots\n${[name, address, user, keyPath, root].join(',')}`,
    );
  const shown = await cli.ok('host', 'import', await table(''), '--attach', '--yes');
  expect(shown).toContain(`Uploads ${keyPath}.`);
  expect(await fleet.api.host(name)).toMatchObject({ attached: true });

  const edited = await cli.json('host', 'import', await table(home), '--yes');
  expect(edited).toMatchObject({ changes: [{ action: 'update', detaches: true }], keys: [] });
  expect(await fleet.api.host(name)).toMatchObject({ attached: true, roots: [home] });
  expect(JSON.stringify([await exported(), await history()])).not.toContain('PRIVATE KEY');
});

test('--no-keys reads no key, and --passphrase-file opens locked keys beside plain ones', async () => {
  const [plain, locked] = [await fleet.newMachine(), await fleet.newMachine()];
  const lockedKey = await files.save('locked', await readFile(locked.keyPath));
  execFileSync('ssh-keygen', ['-q', '-p', '-a', '1', '-N', 'open sesame', '-f', lockedKey]);
  const rows = [plain, { ...locked, keyPath: 'locked' }].map((it) =>
    [it.name, it.address, it.user, it.keyPath].join(','),
  );
  const file = await files.save('keys.csv', ['name,address,user,key file', ...rows].join('\n'));
  const command = ['host', 'import', file, '--yes'];
  const knowing = async (passphrase: string) => [
    ...command,
    '--passphrase-file',
    await files.save('passphrase', passphrase),
  ];

  expect(await cli.refusal(...command)).toMatch(/keys\.csv:3: .*is encrypted/);
  expect(await cli.refusal(...(await knowing('no')))).toMatch(/keys\.csv:3: .*passphrase is wrong/);
  expect(await cli.json(...command, '--no-keys')).toMatchObject({ applied: true, keys: [] });
  const opened = await cli.json(...(await knowing('open sesame\r\n')));
  expect(opened.keys).toEqual([plain.keyPath, lockedKey]);
  await fleet.api.post(`/v1/hosts/${locked.name}/attach`);
  expect(await cli.json(...command, '--no-keys')).toMatchObject({ changes: [], unchanged: 2 });
});
