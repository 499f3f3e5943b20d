// What a person needs of the document and a validator does not: headings, rights and examples.
import { STATUS_CODES } from 'node:http';
import type { Example } from './examples/example.ts';
import { EXAMPLES_BY_TAG, PROBLEM_EXAMPLE } from './examples/index.ts';

interface Message {
  description?: string;
  content?: Record<string, { example?: unknown }>;
}

interface Operation {
  operationId: string;
  description?: string;
  tags?: string[];
  parameters?: { name?: string; example?: unknown; $ref?: string }[];
  requestBody?: Message;
  responses: Record<string, Message>;
  'x-scope'?: string;
  'x-whole-fleet'?: boolean;
}

interface Document {
  paths?: object;
  components?: { schemas?: object };
}

const JSON_TYPE = 'application/json';

const IDEMPOTENCY_KEY = {
  name: 'Idempotency-Key',
  in: 'header',
  description: 'Makes a retry safe: the same key again returns the first answer, without secrets.',
  schema: { type: 'string', minLength: 1, maxLength: 255 },
};

function rightsOf({ 'x-scope': scope, 'x-whole-fleet': wholeFleet }: Operation): string {
  if (!scope) return 'Needs no token.';
  const token = wholeFleet ? 'a token without a selector' : 'a token';
  return scope === 'any' ? `Needs ${token}.` : `Needs the \`${scope}\` scope, on ${token}.`;
}

function illustrate({ parameters = [], requestBody, responses }: Operation, given: Example): void {
  for (const parameter of parameters) parameter.example = given.params?.[parameter.name ?? ''];
  const body = requestBody?.content?.[JSON_TYPE];
  if (body) body.example = given.body;
  for (const [status, { content = {} }] of Object.entries(responses)) {
    if (status === 'default') continue;
    for (const [type, media] of Object.entries(content)) {
      const reply = given.replyByStatus?.[status] ?? given.reply;
      media.example = type === JSON_TYPE ? reply : (given.textByType?.[type] ?? given.text);
    }
  }
}

function annotate(method: string, operation: Operation): void {
  operation.description = [operation.description, rightsOf(operation)].filter(Boolean).join('\n\n');
  for (const [status, response] of Object.entries(operation.responses)) {
    if (response.description === 'Default Response') response.description = STATUS_CODES[status];
  }
  for (const [tag, examples] of Object.entries(EXAMPLES_BY_TAG)) {
    const example = examples[operation.operationId];
    if (!example) continue;
    operation.tags = [tag];
    illustrate(operation, example);
  }
  if (method !== 'get')
    (operation.parameters ??= []).push({ $ref: '#/components/parameters/IdempotencyKey' });
}

export function forReading<Given extends Document>(document: Given): Given {
  const paths = structuredClone(document.paths) as Record<string, Record<string, Operation>>;
  for (const [method, operation] of Object.values(paths).flatMap(Object.entries<Operation>))
    annotate(method, operation);
  const schemas: Record<string, object> = { ...document.components?.schemas };
  schemas.Problem &&= { ...schemas.Problem, examples: [PROBLEM_EXAMPLE] };
  return {
    ...document,
    tags: Object.keys(EXAMPLES_BY_TAG).map((name) => ({ name })),
    paths,
    components: {
      ...document.components,
      schemas,
      parameters: { IdempotencyKey: IDEMPOTENCY_KEY },
    },
  };
}
