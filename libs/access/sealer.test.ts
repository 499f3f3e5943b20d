import { expect, test } from 'vitest';
import { Sealer } from './sealer.ts';

test('a sealed value opens only whole, under its own key and purpose', () => {
  const sealer = new Sealer('a'.repeat(32));
  const sealed = sealer.seal('purpose', 'sécret');

  expect(sealer.open('purpose', sealed)).toBe('sécret');
  expect(sealer.seal('purpose', 'sécret')).not.toEqual(sealed);
  expect(() => sealer.open('another purpose', sealed)).toThrow();
  expect(() => new Sealer('b'.repeat(32)).open('purpose', sealed)).toThrow();
  expect(() => sealer.open('purpose', sealed.subarray(0, -1))).toThrow();
});
