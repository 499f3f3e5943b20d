// Writes the route table as an OpenAPI document.
import type { TObject } from 'typebox';
import manifest from '#package' with { type: 'json' };
import { Problem } from './common.ts';
import { withReferences } from './openapi-names.ts';
import { ROUTES_BY_TAG } from './routes/index.ts';
import type { RouteSpec } from './routes/route.ts';
import { PROBLEM } from './routes/samples.ts';

const INTRODUCTION = `${manifest.description}.

Routes under \`/v1\` take a token as \`Authorization: Bearer\`. A list gives \`nextCursor\` unless it has
ended: send that back as \`cursor\`. An error is \`application/problem+json\`, with a stable \`code\`,
the cause in \`detail\` and what to do in \`next\`.`;

const JSON_TYPE = 'application/json';
const STATUS_NAMES: Record<number, string> = {
  200: 'OK',
  201: 'Created',
  202: 'Accepted',
  204: 'No Content',
};
const PROBLEM_RESPONSE = {
  description: 'A problem',
  content: { 'application/problem+json': { schema: Problem } },
};
const IDEMPOTENCY_KEY = {
  name: 'Idempotency-Key',
  in: 'header',
  description: 'Makes a retry safe: the same key again returns the first answer, without secrets.',
  schema: { type: 'string', minLength: 1, maxLength: 255 },
};

function rightsOf({ scope, wholeFleet }: RouteSpec): string {
  if (!scope) return 'Needs no token.';
  const token = wholeFleet ? 'a token without a selector' : 'a token';
  return scope === 'any' ? `Needs ${token}.` : `Needs the \`${scope}\` scope, on ${token}.`;
}

function parametersIn(place: string, fields: TObject | undefined, route: RouteSpec): object[] {
  const required: readonly string[] = fields?.required ?? [];
  return Object.entries<{ description?: string }>(fields?.properties ?? {}).map(
    ([name, { description, ...schema }]) => ({
      name,
      in: place,
      required: required.includes(name),
      description,
      schema,
      example: route.example.params?.[name],
    }),
  );
}

function requestBodyOf({ body, digestField, example }: RouteSpec): object | undefined {
  const content = digestField
    ? { 'application/octet-stream': { schema: {} } }
    : body && { [JSON_TYPE]: { schema: body, example: example.body } };
  const { description } = (body ?? {}) as { description?: string };
  return content && { required: true, description, content };
}

function contentOf({ reply, textReplies = {}, example }: RouteSpec, status: number): object {
  const shown = example.replyByStatus?.[status] ?? example.reply;
  const texts = Object.entries(textReplies).map(([type, text]) => [
    type,
    { schema: { type: 'string' }, example: text },
  ]);
  return {
    ...(reply && { [JSON_TYPE]: { schema: reply, example: shown } }),
    ...Object.fromEntries(texts),
  };
}

function responsesOf(route: RouteSpec): object {
  const { status = 200, replyDescription = STATUS_NAMES[status], otherStatuses, scope } = route;
  const responses = Object.entries({ [status]: replyDescription, ...otherStatuses }).map(
    ([code, description]) => [
      code,
      { description, content: code === '204' ? undefined : contentOf(route, Number(code)) },
    ],
  );
  return { ...Object.fromEntries(responses), default: scope && PROBLEM_RESPONSE };
}

function operationOf(tag: string, method: string, route: RouteSpec): object {
  const parameters = [
    ...parametersIn('query', route.query, route),
    ...parametersIn('path', route.params, route),
    ...(method === 'GET' ? [] : [{ $ref: '#/components/parameters/IdempotencyKey' }]),
  ];
  return {
    operationId: route.id,
    summary: route.summary,
    description: [route.description, rightsOf(route)].filter(Boolean).join('\n\n'),
    tags: [tag],
    security: route.scope && [{ bearer: [] }],
    'x-scope': route.scope,
    'x-whole-fleet': route.wholeFleet,
    parameters: parameters.length > 0 ? parameters : undefined,
    requestBody: requestBodyOf(route),
    responses: responsesOf(route),
  };
}

/** Many generators of clients understand neither `const` nor `patternProperties`. */
function inCommonTerms(_key: string, value: unknown): unknown {
  if (typeof value !== 'object' || value === null || !('type' in value)) return value;
  const { const: only, patternProperties, ...schema } = value as Record<string, unknown>;
  return {
    ...schema,
    ...(only !== undefined && { enum: [only] }),
    ...(patternProperties !== undefined && {
      additionalProperties: Object.values(patternProperties as object)[0] as unknown,
    }),
  };
}

export function openApiDocument(serverUrl: string = '/'): object {
  const allPaths: Record<string, Record<string, object>> = {};
  for (const [tag, routes] of Object.entries(ROUTES_BY_TAG)) {
    for (const [key, route] of Object.entries<RouteSpec>(routes)) {
      const [method, path] = key.split(' ') as [string, string];
      (allPaths[path] ??= {})[method.toLowerCase()] = operationOf(tag, method, route);
    }
  }
  const { paths, schemas } = withReferences(allPaths);
  const document = {
    openapi: '3.1.0',
    info: {
      title: 'Drover',
      description: INTRODUCTION,
      version: manifest.version,
      license: { name: 'MIT', identifier: 'MIT' },
    },
    servers: [{ url: serverUrl }],
    tags: Object.keys(ROUTES_BY_TAG).map((name) => ({ name })),
    paths,
    components: {
      securitySchemes: { bearer: { type: 'http', scheme: 'bearer' } },
      schemas: { ...schemas, Problem: { ...schemas.Problem, examples: [PROBLEM] } },
      parameters: { IdempotencyKey: IDEMPOTENCY_KEY },
    },
  };
  return JSON.parse(JSON.stringify(document, inCommonTerms)) as object;
}
