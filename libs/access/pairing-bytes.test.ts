import { expect, test } from 'vitest';
import { comparisonOf, isLowOrder, reachableOrigin } from './pairing-bytes.ts';

/** The first public key of RFC 7748, section 6.1. */
const KEY = '8520f0098930a754748b7ddcb43ef75a0dbf3a0d26381af4eba4a98eaa9b4e6a';

test('the comparison is what sha512sum makes of the label, the invitation and the key', () => {
  const invitation = '000102030405060708090a0b0c0d0e0f1011121314151617';
  expect(comparisonOf(invitation, KEY)).toBe('445e-3cea-73f4-776d-f92d-76b8-0389-da64');
});

test('a point of low order is known, also when it is not reduced', () => {
  const points = [
    '00'.repeat(32),
    '01'.padEnd(64, '0'),
    'e0eb7a7c3b41b8ae1656e3faf19fc46ada098deb9c32b1fd866205165f49b800',
    '5f9c95bca3508c24b1d0b1559c83ef5b04445cc4581c8e86d8224eddd09f1157',
    ...['ec', 'ed', 'ee'].map((first) => `${first}${'ff'.repeat(30)}7f`),
    '80'.padStart(64, '0'),
  ];
  expect([...points, KEY].filter((point) => !isLowOrder(point))).toEqual([KEY]);
});

test.each([
  ['https://Drover.Example.com:443/', 'https://drover.example.com'],
  ['http://box.example.:9280', 'http://box.example:9280'],
  ['http://192.0.2.7:9280', 'http://192.0.2.7:9280'],
  ['http://[2001:DB8::1]:80', 'http://[2001:db8::1]'],
  ['https://bücher.example', 'https://xn--bcher-kva.example'],
])('the origin %s is spelt %s', (given, spelt) => {
  expect(reachableOrigin(given)).toBe(spelt);
});

test('an origin that another device cannot use is refused', () => {
  const hosts = ['localhost', 'app.LOCALHOST.', '127.1', '0.0.0.0', '[::1]', '[::ffff:127.0.0.1]'];
  const shapes = ['a.example/x', 'a.example?x', 'u:p@a.example', 'a.example:0', 'a'.repeat(256)];
  const given = [...hosts, ...shapes].map((rest) => `http://${rest}`);
  expect([...given, '', 'a.example', 'ws://a.example'].filter(reachableOrigin)).toEqual([]);
});
