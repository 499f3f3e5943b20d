import { Type, type TSchema } from 'typebox';
import * as common from '#api/common';
import * as credentials from '#api/credentials';
import * as diagnosis from '#api/diagnosis';
import * as drift from '#api/drift';
import * as hosts from '#api/hosts';
import * as inventory from '#api/inventory';
import * as operations from '#api/operations';
import * as releases from '#api/releases';
import * as rollouts from '#api/rollouts';
import * as tokens from '#api/tokens';
import { isObject } from '#appwire/protocol';

const MODULES: object[] = [
  common,
  credentials,
  diagnosis,
  hosts,
  inventory,
  operations,
  releases,
  tokens,
  drift,
  rollouts,
];

/** Each exported object schema, under the name that it has in the source. */
export const NAMED_SCHEMAS: [string, TSchema][] = MODULES.flatMap((module) =>
  Object.entries(module).filter(
    ([name, value]) => Type.IsObject(value) && !/(Params|Query)$/.test(name),
  ),
);

interface Document {
  paths?: object;
  components?: { schemas?: object };
}

function shapeOf({ type, required, properties }: Record<string, unknown>): string {
  return JSON.stringify([type, required, properties]);
}

/**
 * Turns each copy of a named schema into a reference, so that a generated client has one type for
 * it. Names that no route uses are dropped.
 */
export function withReferences<Given extends Document>(document: Given): Given {
  const named = Object.entries(document.components?.schemas ?? {});
  const byShape = new Map(named.map((entry) => [shapeOf(entry[1]), entry]));
  const used = new Map<string, unknown>();

  const inside = (node: object): object =>
    Object.fromEntries(Object.entries(node).map(([key, value]) => [key, refer(value)]));
  const refer = (node: unknown): unknown => {
    if (Array.isArray(node)) return node.map(refer);
    if (!isObject(node)) return node;
    const [name, schema] = byShape.get(shapeOf(node)) ?? [];
    if (name === undefined) return inside(node);
    if (!used.has(name)) used.set(name, inside(schema));
    const description = node.description === schema.description ? undefined : node.description;
    return { $ref: `#/components/schemas/${name}`, description };
  };

  const paths = refer(document.paths);
  const schemas = Object.fromEntries([...used].sort(([a], [b]) => (a < b ? -1 : 1)));
  return { ...document, paths, components: { ...document.components, schemas } };
}
