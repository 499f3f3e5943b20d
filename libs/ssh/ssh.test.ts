import { generateKeyPairSync } from 'node:crypto';
import ssh2 from 'ssh2';
import { expect, test } from 'vitest';
import { parseSshAddress } from './address.ts';
import { generateKeyPair, normalisePrivateKey, parseHostKey } from './keys.ts';

test.each([
  ['build-1', undefined, 'build-1', 22],
  ['deploy@build.example:2222', 'deploy', 'build.example', 2222],
  ['me@corp@10.0.0.1', 'me@corp', '10.0.0.1', 22],
  ['::1', undefined, '::1', 22],
  ['[::1]', undefined, '::1', 22],
  ['deploy@[::1]:2222', 'deploy', '::1', 2222],
  ['ssh://deploy@build:2222/', 'deploy', 'build', 2222],
])('%s is an address', (text, user, host, port) => {
  expect(parseSshAddress(text)).toEqual({ user, host, port });
});

test.each([
  '',
  '@host',
  'host:0',
  'host:ssh',
  '[host]:22',
  'a b',
  '-oProxyCommand=x',
  'http://host',
])('%j is no address', (text) => {
  expect(parseSshAddress(text)).toBeUndefined();
});

function signsAndVerifies(privateKey: string) {
  const key = ssh2.utils.parseKey(privateKey) as ssh2.ParsedKey;
  return key.verify(Buffer.from('data'), key.sign(Buffer.from('data')));
}

test('a key as people save it is the same key', () => {
  const { privateKey, publicKey } = generateKeyPair('test');
  const saved = normalisePrivateKey(`\uFEFF${privateKey.trim().replaceAll('\n', '\r\n')}`);

  expect((ssh2.utils.parseKey(saved) as ssh2.ParsedKey).getPublicSSH().toString('base64')).toBe(
    publicKey.split(' ')[1],
  );
  expect(signsAndVerifies(normalisePrivateKey(`# for build\n${privateKey}`))).toBe(true);
  expect(() => normalisePrivateKey(publicKey)).toThrow('it is a public key');
  expect(() => normalisePrivateKey('hello')).toThrow('it is not an Ed25519');
});

test.each([
  ['ed25519', {}],
  ['rsa', { modulusLength: 2048 }],
  ['ec', { namedCurve: 'P-256' }],
])('a PKCS#8 %s key is converted, encrypted or not', (type, options) => {
  const { privateKey } = generateKeyPairSync(type as 'rsa', options as any);
  const pem = (extra = {}) =>
    privateKey.export({ type: 'pkcs8', format: 'pem', ...extra }) as string;
  const encrypted = pem({ cipher: 'aes-256-cbc', passphrase: 'secret' });

  expect(signsAndVerifies(normalisePrivateKey(pem()))).toBe(true);
  expect(signsAndVerifies(normalisePrivateKey(pem().replace(/^/gm, '  ')))).toBe(true);
  expect(signsAndVerifies(normalisePrivateKey(encrypted, 'secret'))).toBe(true);
  expect(() => normalisePrivateKey(encrypted)).toThrow('no passphrase');
  expect(() => normalisePrivateKey(encrypted, 'wrong')).toThrow('passphrase is wrong');
});

test('every generated key can be used', () => {
  // One Ed25519 key in 256 starts with a zero byte, which some encoders drop.
  for (let count = 0; count < 1000; count++) {
    expect(signsAndVerifies(normalisePrivateKey(generateKeyPair('test').privateKey))).toBe(true);
  }
});

test('a host key is taken from a fingerprint or a known_hosts line, but not from two', () => {
  const line = `[build]:2222 ${generateKeyPair('test').publicKey}`;
  const { fingerprint, type } = parseHostKey(line)!;

  expect(type).toBe('ssh-ed25519');
  expect(parseHostKey(`256 ${fingerprint} root@build (ED25519)`)).toEqual({ fingerprint });
  expect(parseHostKey(`${line}\n${line}`)).toBeUndefined();
  expect(parseHostKey('MD5:00:11')).toBeUndefined();
});
