import { readFile } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { useFleet } from '#test/support/fleet';

const fleet = useFleet({ release: null });

test('the committed document is the one that is served, and that /docs shows', async () => {
  const committed = JSON.parse(await readFile('openapi.json', 'utf8'));
  expect(await fleet.api.get('/openapi.json')).toEqual(committed);
  expect(await fleet.api.get('/docs/json')).toEqual(committed);
});

test('/docs and its files need no token, and may reach no other origin', async () => {
  const page = await fetch(`${fleet.api.url}/docs`);
  expect(page.headers.get('content-security-policy')).toContain("default-src 'self'");
  const files = [...(await page.text()).matchAll(/(?:src|href)="([^"]+)"/g)].map(([, url]) => url);
  expect(files.length).toBeGreaterThan(3);
  for (const file of files) {
    expect(file).toMatch(/^\/docs\//);
    expect((await fetch(fleet.api.url + file, { method: 'HEAD' })).status, file).toBe(200);
  }
});
