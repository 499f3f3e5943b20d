import { readFile } from 'node:fs/promises';
import { Validator } from '@seriousme/openapi-schema-validator';
import { Value } from 'typebox/value';
import { beforeAll, expect, test } from 'vitest';
import { EXAMPLES_BY_TAG } from '#controller/rest/examples/index';
import { useFleet } from '#test/support/fleet';

const fleet = useFleet();
const committed = JSON.parse(await readFile('openapi.json', 'utf8'));
let operations: any[];

beforeAll(async () => {
  const validator = new Validator();
  await validator.validate(structuredClone(committed));
  operations = Object.values<any>(validator.resolveRefs().paths as object).flatMap(Object.values);
});

/** A reply's schema allows further fields, which would hide a misspelt one in an example. */
function closed(schema: object) {
  return JSON.parse(JSON.stringify(schema), (_key, value) =>
    value?.type === 'object' && value.properties
      ? { additionalProperties: false, ...value }
      : value,
  );
}

test('the committed document is the one that is served, and is valid OpenAPI 3.1', async () => {
  const served = await fleet.api.get('/openapi.json');
  expect(served, 'Run `npm run openapi`.').toEqual(committed);
  const validator = new Validator();
  expect(await validator.validate(served)).toEqual({ valid: true });
  expect(validator.version).toBe('3.1');
});

test('each route has an id of its own, a summary and an entry in rest/examples', () => {
  const entries = Object.values(EXAMPLES_BY_TAG).flatMap(Object.keys);
  const ids: string[] = operations.map(({ operationId }) => operationId);
  expect(new Set(ids).size).toBe(operations.length);
  expect(entries.sort()).toEqual(ids.sort());
  expect(operations.filter(({ summary, tags }) => !summary || tags?.length !== 1)).toEqual([]);
});

test('each required parameter, body and reply has an example that fits its schema', () => {
  for (const { operationId, parameters = [], requestBody, responses } of operations) {
    const messages = Object.entries<any>({ body: requestBody ?? {}, ...responses });
    const parts: [string, any][] = [
      ...parameters.filter((given: any) => given.required).map((given: any) => [given.name, given]),
      ...messages.flatMap(([part, { content = {} }]) =>
        Object.entries(content)
          .filter(([type]) => type !== 'application/octet-stream')
          .map(([type, media]) => [`${part} ${type}`, media]),
      ),
    ];
    for (const [part, { schema, example }] of parts) {
      const shown = part.startsWith('default') ? schema.examples[0] : example;
      expect.soft(shown, `${operationId}: ${part}`).toBeDefined();
      expect.soft(Value.Errors(closed(schema), shown), `${operationId}: ${part}`).toEqual([]);
    }
  }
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
