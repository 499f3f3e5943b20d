import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { isConfigured, resolveChain } from '#cli/ssh/config';
import { readKnownHost } from '#cli/ssh/known-hosts';
import { makeScratchDir } from '#embedded/scratch';
import { isSameSshd } from '#ssh/address';
import { generateKeyPair, normalisePrivateKey, parseHostKey } from '#ssh/keys';
import { unlockPrivateKey } from '#ssh/unlock';

let home = '';
let warnings: string[] = [];

beforeEach(async () => {
  home = await makeScratchDir('drover-alias');
  warnings = [];
  await mkdir(join(home, '.ssh/conf.d'), { recursive: true });
  vi.stubEnv('HOME', home);
});

afterEach(async () => {
  vi.unstubAllEnvs();
  await rm(home, { recursive: true });
});

async function chainOf(host: string, config: string) {
  const file = join(home, '.ssh/config');
  await writeFile(file, config, { mode: 0o600 });
  return resolveChain({ host }, { file, warn: (text) => void warnings.push(text) });
}

const wayTo = async (host: string, config: string) =>
  (await chainOf(host, config)).map(({ address }) => address);

describe('ssh_config', () => {
  test('an Include counts at the top, and below a Host block only for that host', async () => {
    await writeFile(join(home, '.ssh/conf.d/box'), 'Host box\n HostName ::1\n Port 2222\n');
    const other = 'Host other\n Port 1\n';

    expect(await wayTo('box', `Include conf.d/*\n${other}`)).toEqual(['[::1]:2222']);
    expect(await wayTo('box', `${other}Include conf.d/*\n`)).toEqual(['box:22']);
    expect(warnings).toEqual([]);
  });

  test('an Include that cannot be read is reported', async () => {
    await chainOf('box', 'Include missing\n');
    expect(warnings).toEqual([expect.stringMatching(/line 1: Include .*missing matches no file/)]);

    await writeFile(join(home, '.ssh/broken'), 'Prot 22\n');
    await expect(chainOf('box', 'Include broken\n')).rejects.toThrow(/broken.*Bad configuration/);
  });

  test('a Match block stays with its host, and "none" is no jump host', async () => {
    const config =
      'Match host other\n ProxyJump none\nHost gate\n ProxyJump none\nHost *\n ProxyJump gate\n';

    expect(await wayTo('other', config)).toEqual(['other:22']);
    expect(await wayTo('box', config)).toEqual(['gate:22', 'box:22']);
  });

  test('a chain takes each hop from its own block, and only the first hop jumps further', async () => {
    const config = `Host box\n ProxyJump ann@a,b:2200,[::1]:9\nHost a\n Port 21\n User bob\n ProxyJump z
Host b\n Port 23\n User cy\n ProxyJump ignored\n`;

    expect(await chainOf('box', config)).toMatchObject([
      { address: 'z:22' },
      { address: 'a:21', user: 'ann' },
      { address: 'b:2200', user: 'cy' },
      { address: '[::1]:9', knownAs: '[::1]:9' },
      { address: 'box:22', knownAs: 'box' },
    ]);
  });

  test('a jump host may be an IPv4 address, which ssh prints in brackets', async () => {
    expect(await chainOf('box', 'Host box\n ProxyJump a,jump@127.0.0.5\n')).toMatchObject([
      { address: 'a:22' },
      { address: '127.0.0.5:22', user: 'jump' },
      { address: 'box:22' },
    ]);
    expect(await wayTo('box', 'Host box\n ProxyJump 10.0.0.1:2200\n')).toContain('10.0.0.1:2200');
  });

  test.each([
    ['ssh -W %h:%p gate', 'bob@10.0.0.1:21 ci@box:22'],
    [
      "exec /usr/bin/ssh -qxW '[%h]:%p' -p2200 -l %r gate 2>/dev/null",
      'ci@10.0.0.1:2200 ci@box:22',
    ],
    ['ssh ann@gate -o Port=9 -o "BatchMode yes" -W %h:%p', 'ann@10.0.0.1:9 ci@box:22'],
    ['ssh -J z@outer gate nc %h %p', 'z@outer:22 bob@10.0.0.1:21 ci@box:22'],
    ['ssh -W %h:%p -l a b@gate', 'a@10.0.0.1:21 ci@box:22'],
    ['ssh -W %h:%p -o user=a -l c b@gate', 'a@10.0.0.1:21 ci@box:22'],
    ['ssh -W %h:%p b@gate -l a', 'b@10.0.0.1:21 ci@box:22'],
    ['ssh -W %h:%p -p 1 -l a ssh://b@gate:2', 'a@10.0.0.1:1 ci@box:22'],
    ['ssh -W %h:%p ssh://b@gate:2 -p 1', 'b@10.0.0.1:2 ci@box:22'],
    ['ssh gate -N -W "[%h]:%p"', 'bob@10.0.0.1:21 ci@box:22'],
    ['ssh -q -x gate nc -w 120 %h %p', 'bob@10.0.0.1:21 ci@box:22'],
    ['ssh gate "exec /bin/nc -4 -q0 %h %p"', 'bob@10.0.0.1:21 ci@box:22'],
    ['ssh -W localhost:2022 gate', 'bob@10.0.0.1:21 ci@localhost:2022'],
  ])('ProxyCommand %s is a jump host', async (command, way) => {
    const config = `Host box\n User ci\n ProxyCommand ${command}\nHost gate\n HostName 10.0.0.1\n Port 21\n User bob\n`;

    const chain = await chainOf('box', config);

    expect(chain.map(({ user, address }) => `${user}@${address}`).join(' ')).toBe(way);
    expect(chain.at(-1)?.knownAs).toBe('box');
  });

  test.each([
    'ssh -W %h:%p $(pick-gate)',
    'ssh -W %h:%p gate; true',
    'ssh -F other -W %h:%p gate',
    'ssh gate docker exec -i %h sshd -i',
    'ssh -N gate nc %h %p',
    'ssh gate nc -x socks:1080 %h %p',
    'ssh gate nc -u %h %p',
    'tsh -W %h:%p gate',
  ])('ProxyCommand %s is more than a jump host', async (command) => {
    await expect(chainOf('box', `Host box\n ProxyCommand ${command}\n`)).rejects.toThrow(
      'box is reached with a ProxyCommand',
    );
  });

  test('a circle of jump hosts, and a ProxyCommand on any hop, are refused by name', async () => {
    await expect(chainOf('a', 'Host a\n ProxyJump b\nHost b\n ProxyJump a\n')).rejects.toThrow(
      'circle: a via b via a',
    );
    await expect(
      chainOf('a', 'Host a\n ProxyJump b\nHost b\n ProxyCommand true\n'),
    ).rejects.toThrow('b is reached with a ProxyCommand');
  });

  test.each([
    ['Port 2200', true],
    ['ProxyJump gate', true],
    ['ProxyCommand true', true],
    ['ServerAliveInterval 5', false],
  ])('with %s, whether user@host is looked up is %s', async (setting, expected) => {
    const file = join(home, '.ssh/config');
    await writeFile(file, `Host box\n ${setting}\n`, { mode: 0o600 });

    expect(await isConfigured({ host: 'box', user: 'ci' }, file)).toBe(expected);
  });

  test('the command of a Match exec is not run, even from an included file', async () => {
    const marker = join(home, 'ran');
    await writeFile(join(home, '.ssh/conf.d/x'), `Match exec "touch ${marker}"\n Port 99\n`);

    expect(await wayTo('box', 'Include conf.d/*\n')).toEqual(['box:22']);
    expect([existsSync(marker), warnings]).toEqual([
      false,
      [expect.stringContaining('Match exec')],
    ]);
  });

  test('tokens stand for the destination, in a ProxyJump and in the name of a key', async () => {
    const config = `Host box\n HostName real\n User ci\n ProxyJump %r@gate.%h:2200\n Port 2200
 IdentityFile /keys/%C-%i-%L\n UserKnownHostsFile /keys/%C-%i-%L\n`;

    const [gate, box] = await chainOf('box', config);

    expect(gate).toMatchObject({ user: 'ci', address: 'gate.real:2200' });
    // ssh expands the second itself.
    expect(box!.identityFiles).toEqual([box!.knownHostsFiles[0]]);
  });

  test('paths are expanded, and may hold spaces', async () => {
    const config = `HostName Real\nUser ci\nHostKeyAlias kept\nIdentityFile "~/my keys/%r@%h"
UserKnownHostsFile "${home}/known hosts" ~/.ssh/more\nGlobalKnownHostsFile none\n`;

    expect(await chainOf('box', config)).toMatchObject([
      {
        knownAs: 'kept',
        identityFiles: [`${home}/my keys/ci@real`],
        knownHostsFiles: [`${home}/known hosts`, `${home}/.ssh/more`],
      },
    ]);
  });
});

describe('known_hosts', () => {
  const [first, second] = [generateKeyPair('a').publicKey, generateKeyPair('b').publicKey];
  const read = (knownAs: string) =>
    readKnownHost({ knownAs, knownHostsFiles: [join(home, 'known'), join(home, 'absent')] });
  const pinsOf = async (name: string) => (await read(name)).keys.map((key) => key.fingerprint);

  test.each(['plain', 'hashed'])('a %s entry matches on host and port', async (form) => {
    await writeFile(join(home, 'known'), `[127.0.0.1]:2222 ${first}\n::1 ${second}\n`);
    if (form === 'hashed') {
      execFileSync('ssh-keygen', ['-H', '-f', join(home, 'known')], { stdio: 'ignore' });
    }

    expect(await pinsOf('[127.0.0.1]:2222')).toEqual([parseHostKey(first)!.fingerprint]);
    expect(await pinsOf('::1')).toEqual([parseHostKey(second)!.fingerprint]);
    expect([await pinsOf('127.0.0.1'), await pinsOf('[127.0.0.1]:222')]).toEqual([[], []]);
  });

  test("neither a revoked key nor an authority's becomes a pin", async () => {
    const lines = [`box ${first}`, `@revoked * ${first}`, `@cert-authority b* ${second}`];
    await writeFile(join(home, 'known'), `${lines.join('\n')}\n`);

    expect(await read('box')).toEqual({
      keys: [],
      revoked: [parseHostKey(first)!.fingerprint],
      hasAuthority: true,
    });
  });
});

test('addresses are compared in their parsed form', () => {
  expect(isSameSshd('::1', 'deploy@[0:0:0:0:0:0:0:1]:22')).toBe(true);
  expect(isSameSshd('Box', 'ssh://ci@box:22/')).toBe(true);
  expect(isSameSshd('[::1]', '[::1]:2222')).toBe(false);
});

test("ssh-keygen's encrypted keys open with their passphrase, and its certificates are named", () => {
  const [key, cat] = [join(home, 'key'), (file: string) => String(execFileSync('cat', [file]))];
  execFileSync('ssh-keygen', ['-q', '-t', 'ed25519', '-a', '1', '-N', 'example', '-f', key]);
  execFileSync('ssh-keygen', ['-q', '-s', key, '-P', 'example', '-I', 'me', `${key}.pub`]);

  expect(normalisePrivateKey(cat(key), 'example')).toContain('OPENSSH PRIVATE KEY');
  expect(() => normalisePrivateKey(cat(key))).toThrow('no passphrase');
  expect(() => normalisePrivateKey(cat(key), 'other')).toThrow('passphrase is wrong');
  expect(() => normalisePrivateKey(cat(`${key}-cert.pub`))).toThrow('SSH certificate');
});

test.each(['aes256-gcm@openssh.com', 'chacha20-poly1305@openssh.com'])(
  'a key under %s is refused for its cipher, and the suggested conversion works',
  async (cipher) => {
    const file = join(home, 'key');
    const keygen = (...args: string[]) =>
      execFileSync('ssh-keygen', ['-q', '-a', '1', '-N', 'example', '-f', file, ...args]);
    const unlock = async () => unlockPrivateKey(await readFile(file, 'utf8'), 'example');
    keygen('-t', 'ed25519', '-Z', cipher);

    const refusal = await unlock().catch(String);
    expect(refusal).toContain(cipher);
    keygen('-P', 'example', .../`ssh-keygen (.*) -f FILE`/.exec(refusal)![1]!.split(' '));

    expect(await unlock()).toContain('OPENSSH PRIVATE KEY');
  },
);
