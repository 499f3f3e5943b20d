import { Validator } from '@seriousme/openapi-schema-validator';
import { format, resolveConfig } from 'prettier';
import { Value } from 'typebox/value';
import { expect, test } from 'vitest';
import { openApiDocument } from './openapi.ts';
import { ROUTES, ROUTES_BY_TAG } from './routes/index.ts';

const document = openApiDocument();
const validator = new Validator();
const verdict = await validator.validate(structuredClone(document) as any);
const operations = Object.values<any>(validator.resolveRefs().paths as object).flatMap(
  Object.values,
);

/** A reply's schema allows further fields, which would hide a misspelt one in an example. */
function closed(schema: object) {
  return JSON.parse(JSON.stringify(schema), (_key, value) =>
    value?.type === 'object' && value.properties
      ? { additionalProperties: false, ...value }
      : value,
  );
}

test('openapi.json is what `npm run openapi` writes, and is valid OpenAPI 3.1', async () => {
  const options = { ...(await resolveConfig('openapi.json')), filepath: 'openapi.json' };
  await expect(await format(JSON.stringify(document), options)).toMatchFileSnapshot(
    '../../openapi.json',
  );
  expect(verdict).toEqual({ valid: true });
  expect(validator.version).toBe('3.1');
});

test('each route is in one table, and has an id of its own', () => {
  expect(Object.values(ROUTES_BY_TAG).flatMap(Object.keys)).toEqual(Object.keys(ROUTES));
  expect(new Set(operations.map(({ operationId }) => operationId)).size).toBe(
    Object.keys(ROUTES).length,
  );
});

test("each route's schema for its path names exactly the parameters in it", () => {
  for (const [route, { params }] of Object.entries<any>(ROUTES)) {
    const named = [...route.matchAll(/\{(\w+)\}/g)].map(([, name]) => name);
    expect.soft(Object.keys(params?.properties ?? {}), route).toEqual(named);
  }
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
