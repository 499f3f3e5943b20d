import { Type } from 'typebox';
import * as common from './common.ts';
import * as credentials from './credentials.ts';
import * as diagnosis from './diagnosis.ts';
import * as drift from './drift.ts';
import * as hosts from './hosts.ts';
import * as inventory from './inventory.ts';
import * as operations from './operations.ts';
import * as releases from './releases.ts';
import * as rollouts from './rollouts.ts';
import * as tokens from './tokens.ts';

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

type Schema = Record<string, unknown>;

function shapeOf({ type, required, properties }: Schema): string {
  return JSON.stringify([type, required, properties]);
}

/** Each exported object schema by its shape, with the name that it has in the source. */
function namedSchemas(): Map<string, [string, Schema]> {
  const named = MODULES.flatMap((module) => Object.entries(module) as [string, Schema][]).filter(
    ([name, value]) => Type.IsObject(value) && !/(Params|Query)$/.test(name),
  );
  return new Map(named.map((entry) => [shapeOf(entry[1]), entry]));
}

/**
 * Turns each copy of a named schema into a reference, so that a generated client has one type for
 * it. Also returns the schemas that are referred to.
 */
export function withReferences(given: object): { paths: unknown; schemas: Record<string, object> } {
  const byShape = namedSchemas();
  const used = new Map<string, object>();

  const inside = (node: object): object =>
    Object.fromEntries(Object.entries(node).map(([key, value]) => [key, refer(value)]));
  const refer = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(refer);
    if (typeof value !== 'object' || value === null) return value;
    const node = value as Schema;
    const named = byShape.get(shapeOf(node));
    if (!named) return inside(node);
    const [name, schema] = named;
    if (!used.has(name)) used.set(name, inside(schema));
    const description = node.description === schema.description ? undefined : node.description;
    return { $ref: `#/components/schemas/${name}`, description };
  };

  const paths = refer(given);
  return { paths, schemas: Object.fromEntries([...used].sort(([a], [b]) => (a < b ? -1 : 1))) };
}
