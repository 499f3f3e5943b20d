export interface Cost {
  amount: number;
  currency: string;
}

const SYMBOLS: Record<string, string> = { $: 'USD', '€': 'EUR', '£': 'GBP' };
const COST = /^~?\s*([$€£])?\s*((?:\d{1,3}(?:,\d{3}){1,2}|\d{1,9})(?:\.\d{1,12})?)\s*([A-Z]{3})?$/;

/** Reads a cost as hubs write it for people: `~$0.42` or `~0.42 EUR`. Anything else is no cost. */
export function parseCost(text: unknown): Cost | undefined {
  if (typeof text !== 'string' || text.length > 64) return undefined;
  const [, symbol = '', figure, code] = COST.exec(text.trim()) ?? [];
  const currency = code ?? SYMBOLS[symbol];
  return figure && currency ? { amount: Number(figure.replaceAll(',', '')), currency } : undefined;
}
