import { expect } from 'vitest';

export const METRICS_TOKEN = 'the-token-of-the-scraper'.repeat(2);

export function fetchMetrics({ url }: { url: string }, token = METRICS_TOKEN) {
  return fetch(`${url}/metrics`, { headers: token ? { authorization: `Bearer ${token}` } : {} });
}

/** Each sample's value, by its name and labels as they are written. */
export async function scrape(replica: { url: string }): Promise<Record<string, number>> {
  const response = await fetchMetrics(replica);
  expect(response.status).toBe(200);
  const samples = (await response.text()).matchAll(/^([^#\s].*) (\S+)$/gm);
  return Object.fromEntries([...samples].map(([, series, value]) => [series, Number(value)]));
}
