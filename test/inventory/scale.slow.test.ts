import { expect, test } from 'vitest';
import { MAX_CHANGES } from '#api/inventory';
import { Cli } from '#test/cli/command';
import { useFleet } from '#test/support/fleet';
import { useFiles } from './files.ts';

const fleet = useFleet({ ownPostgres: true, replicas: 2 });
const files = useFiles();
const cli = Cli.of(fleet);

async function importText(text: string, ...options: string[]) {
  return cli.run('host', 'import', await files.save('hosts.ini', text), '--yes', ...options);
}

async function countHosts() {
  const [row] = await fleet.sql('select count(*)::int from hosts where removed_at is null');
  return row.count;
}

test('the largest import adds, edits and prunes whole, and a larger one is refused', async () => {
  const refused = await importText(`h[0:${MAX_CHANGES}]`);
  expect(refused.stderr).toContain(`one import changes up to ${MAX_CHANGES}`);
  for (const user of ['ci', 'ops']) {
    const { status, stderr } = await importText(`h[1:${MAX_CHANGES}] ansible_user=${user}`);
    expect(status, stderr).toBe(0);
    const { hosts } = await fleet.api.get('/v1/inventory');
    expect(hosts.map((host: { user: string }) => host.user)).toEqual(Array(MAX_CHANGES).fill(user));
  }
  const { status, stderr } = await importText('h1', '--prune');
  expect(status, stderr).toBe(0);
  expect(await countHosts()).toBe(1);
}, 400_000);

test('a replica that dies within an import leaves none of it, and another does it all', async () => {
  const [doomed, survivor] = fleet.live;
  const before = await countHosts();
  const hosts = Array.from({ length: 50 }, (_, index) => ({ name: `k${index}`, address: 'k' }));
  const { digest } = await fleet.api.post('/v1/inventory/plans', { hosts });
  await fleet.sql(`
    create function stall() returns trigger language plpgsql as
      'begin perform pg_sleep(60); return new; end';
    create trigger stall before insert on hosts for each row when (new.name = 'k40')
      execute function stall()`);
  const stalled = `from pg_stat_activity where wait_event = 'PgSleep'`;
  const lost = fleet.rest(doomed!).post('/v1/inventory/imports', { hosts, digest });
  const failure = lost.catch((error: unknown) => error);
  await expect.poll(() => fleet.sql(`select pid ${stalled}`)).toHaveLength(1);
  await doomed!.kill();
  expect(await failure).toBeInstanceOf(Error);
  await fleet.sql(`select pg_cancel_backend(pid) ${stalled}`);
  await fleet.sql('drop trigger stall on hosts');
  expect(await countHosts()).toBe(before);

  await fleet.rest(survivor!).post('/v1/inventory/imports', { hosts, digest });
  expect(await countHosts()).toBe(before + 50);
});

test('an export brings a host back as it was', async () => {
  const text = `[g]\nfull ansible_user=ci ansible_ssh_common_args=-Jj@bastion:2022 drover_roots=/a,/b drover_host_key=SHA256:${'A'.repeat(43)}`;
  await importText(text);
  const saved = await cli.ok('host', 'export', '--selector', 'group/g=true');
  expect(saved).toMatch(/hostKey: SHA256[^]*j@bastion:2022[^]*- \/b/);
  await cli.ok('host', 'remove', 'full', '--yes');
  await cli.ok('host', 'import', await files.save('saved.yaml', saved), '--yes');
  expect(await cli.ok('host', 'export', '--selector', 'group/g=true')).toBe(saved);
});
