import { expect, test } from 'vitest';
import { parseCost } from './cost.ts';

test.each([
  ['~$0.42', 0.42, 'USD'],
  ['~$0.00', 0, 'USD'],
  ['$1,234.5', 1234.5, 'USD'],
  ['~0.0031 EUR', 0.0031, 'EUR'],
  ['$3 CAD', 3, 'CAD'],
])('%s is a cost', (text, amount, currency) => {
  expect(parseCost(text)).toEqual({ amount, currency });
});

test.each(['', '0.42', '~$-1', '<$0.01', '€1,50', '$1e9', `$${'9'.repeat(20)}`, 3])(
  '%j is none',
  (text) => {
    expect(parseCost(text)).toBeUndefined();
  },
);
