import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, expect, test, vi } from 'vitest';
import type { InventoryLogin } from '#api/inventory';
import { parseSshAddress } from '#ssh/address';
import { fixture, useFiles } from './files.ts';

const files = useFiles();
const run = promisify(execFile);

beforeAll(() => void vi.stubEnv('HOME', files.dir));

async function bySsh(alias: string) {
  const { stdout } = await run('ssh', ['-G', '-F', join(files.dir, 'config'), alias]);
  const setting = (name: string) => new RegExp(`^${name} (.*)$`, 'm').exec(stdout)?.[1];
  const login = { host: setting('hostname'), port: Number(setting('port')), user: setting('user') };
  return { login, jump: setting('proxyjump') };
}

function loginOf({ address, user }: InventoryLogin) {
  return { ...parseSshAddress(address), user };
}

test('each named host is what `ssh -G` says it is', async () => {
  await files.save('conf.d/one.conf', 'Host included\n  Port 2300\n  ProxyJump build-1\n');
  const text = `Include ${files.dir}/conf.d/*.conf\n${await fixture('ssh_config')}`;
  const { hosts, leftOut } = await files.read('config', text);

  const names = hosts.map(({ name }) => name);
  expect(names).toEqual(['bastion', 'build-1', 'build-2', 'lab', 'included']);
  expect(leftOut).toEqual(['lab.example.com']);
  for (const host of hosts) {
    const chain = [];
    for (let alias: string | undefined = host.name; alias;) {
      const { login, jump } = await bySsh(alias);
      chain.unshift(login);
      alias = jump;
    }
    expect([...host.jumps!, host].map(loginOf)).toEqual(chain);
  }
  expect(hosts.at(-1)).toMatchObject({ source: `${files.dir}/conf.d/one.conf:1`, jumps: [{}, {}] });
});

test('a file from Windows gives the same hosts', async () => {
  const text = await fixture('ssh_config');
  const saved = `\uFEFF${text.replaceAll('\n', '\r\n').replaceAll('Host ', 'HOST\t')}`;
  expect(await files.hosts('config', saved)).toEqual(await files.hosts('config', text));
});

test('a named identity and a known host key come along, and default identities do not', async () => {
  const key = join(files.dir, 'work key');
  await run('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-C', '', '-f', key]);
  const publicKey = (await run('ssh-keygen', ['-y', '-f', key])).stdout.trim();
  await files.save('.ssh/known_hosts', `[a.example.com]:2200 ${publicKey}\n`);
  await run('cp', [key, join(files.dir, '.ssh/id_ed25519')]);
  const text = 'Host a\n HostName a.example.com\n Port 2200\n IdentityFile "~/work key"\nHost b\n';
  const { hosts, keys } = await files.read('config', text);
  expect(hosts).toMatchObject([
    { key, hostKey: publicKey },
    { key: undefined, hostKey: undefined },
  ]);
  expect([...keys.keys()]).toEqual([key]);
});

test('no command in the file is run', async () => {
  const marker = join(files.dir, 'ran');
  const text = [
    `Match exec "touch ${marker}"`,
    '  User other',
    'Host a',
    '  User ci',
    '  PermitLocalCommand yes',
    `  LocalCommand touch ${marker}`,
    `  KnownHostsCommand /bin/touch ${marker}`,
    'Host proxied',
    `  ProxyCommand touch ${marker}`,
  ].join('\n');
  expect(await files.refusal('config', text)).toMatch(/^config:8: .*ProxyCommand.*--exclude/);
  const { hosts, notes } = await files.read('config', text, { exclude: ['prox*'] });
  expect(hosts).toMatchObject([{ name: 'a', user: 'ci' }]);
  expect(notes.join()).toContain('"Match exec" block could change how a is reached');
  expect(existsSync(marker)).toBe(false);

  // ssh on its own does run it.
  expect((await bySsh('a')).login.user).toBe('other');
  expect(existsSync(marker)).toBe(true);
});

test("ssh's own complaint names the line of the file that was given", async () => {
  expect(await files.refusal('config', 'Host a\n\n  Prot 22\n')).toMatch(/^config:3: .*prot/i);
  expect(await files.refusal('config', 'Host a\n  Port many\n')).toMatch(/^config:2: Bad port/);
});
