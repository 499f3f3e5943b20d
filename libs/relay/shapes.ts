import { isExtensionMethod } from '#appwire/extensions';
import { foldKey, type Shape } from '#appwire/scan';
import published from './catalog.json' with { type: 'json' };
import { FIELD_CLASSES, type FieldClass, UNCATALOGUED } from './fields.ts';

export interface Catalog {
  methods: Record<string, { scope: string; params: string; result: string[] }>;
  notifications: Record<string, string>;
  types: Record<string, { kind: string; fields?: { name: string; type: string }[] }>;
}

export const CATALOG: Catalog = published;

/**
 * `address` is the `ref` at the top of a notification, which says whose feed it belongs to.
 * `guessed` is named like a ref, in a value of unknown type, and is one only if it also reads as one.
 */
export type Rule = Exclude<FieldClass, 'verbatim' | 'controller'> | 'address' | 'guessed';

type Field = readonly [name: string, shape: Shape<Rule>];

function fieldsOf(type: string): [name: string, type: string][] {
  const listed = (CATALOG.types[type]?.fields ?? []).map((field) => [field.name, field.type]);
  return Object.entries<string>({ ...Object.fromEntries(listed), ...UNCATALOGUED[type] });
}

const compiled = new Map<string, Shape<Rule> | undefined>();

/** The paths from a type to its rewritten fields. A list has the shape of its elements. */
function shapeOfType(type: string): Shape<Rule> | undefined {
  if (compiled.has(type)) return compiled.get(type);
  const fields: Field[] = [];
  const shape: { fields: Field[]; elements?: Shape<Rule> } = { fields };
  shape.elements = shape;
  // Set before the fields are walked, because the jobs tree contains itself.
  compiled.set(type, shape);
  for (const [name, fieldType] of fieldsOf(type)) {
    const inner = shapeOfField(FIELD_CLASSES.get(`${type}.${name}`), fieldType);
    if (inner) fields.push([foldKey(name), inner]);
  }
  if (fields.length === 0) compiled.set(type, undefined);
  return compiled.get(type);
}

function shapeOfField(tag: FieldClass | undefined, type: string): Shape<Rule> | undefined {
  if (tag === undefined) return shapeOfType(type.replace(/^(\[\]|\*)+/, ''));
  if (tag === 'verbatim' || tag === 'controller') return undefined;
  return type.startsWith('[]') ? { elements: { tag } } : { tag };
}

export function typeShape(type: string | undefined): Shape<Rule> {
  return shapeOfType(type ?? '') ?? {};
}

/** The bundled hub's own methods name their session in `ref`, and name no other. */
const EXTENSION_PARAMS: Shape<Rule> = { fields: [['ref', { tag: 'session' }]] };

/** These hold a tool's own JSON, in which a ref is only text. */
const OPAQUE = new Set(['raw', 'message', 'structuredresult', 'href']);
const GUESSED: Shape<Rule> = { tag: 'guessed' };
const GUESSED_LIST: Shape<Rule> = { elements: GUESSED };

/** For a value of unknown type: each field, at any depth, that is named like a ref. */
function refsByName(known: Record<string, Shape<Rule>>): Shape<Rule> {
  const shape: Shape<Rule> = {
    byName: (name) => {
      if (Object.hasOwn(known, name)) return known[name];
      if (OPAQUE.has(name)) return undefined;
      if (name.endsWith('refs')) return GUESSED_LIST;
      return name.endsWith('ref') ? GUESSED : shape;
    },
    get elements() {
      return shape;
    },
  };
  return shape;
}

const UNKNOWN_PARAMS = refsByName({ input: typeShape('InputItem') });
const UNKNOWN_RESULT = refsByName({
  thread: typeShape('Thread'),
  turn: typeShape('Turn'),
  turns: typeShape('Turn'),
});

export const ERROR_SHAPE: Shape<Rule> = { fields: [['data', UNKNOWN_RESULT]] };

/** Whether Drover knows where the method's params and result name sessions. */
export function hasKnownShape(method: string): boolean {
  return Object.hasOwn(CATALOG.methods, method) || isExtensionMethod(method);
}

export function paramsShape(method: string): Shape<Rule> {
  if (!hasKnownShape(method)) return UNKNOWN_PARAMS;
  return isExtensionMethod(method) ? EXTENSION_PARAMS : typeShape(CATALOG.methods[method]?.params);
}

export function resultShape(method: string): Shape<Rule> {
  if (!hasKnownShape(method)) return UNKNOWN_RESULT;
  if (method === 'drover/approval/read') return typeShape('SandboxEscalationRequested');
  return typeShape(CATALOG.methods[method]?.result[0]);
}

function addressed({ fields = [] }: Shape<Rule>): Shape<Rule> {
  return { fields: [['ref', { tag: 'address' }], ...fields.filter(([name]) => name !== 'ref')] };
}

const UNKNOWN_NOTIFICATION = addressed({});
const NOTIFICATIONS = new Map(
  Object.entries(CATALOG.notifications).map(([method, type]) => [
    method,
    addressed(typeShape(type)),
  ]),
);

export function notificationShape(method: string): Shape<Rule> {
  return NOTIFICATIONS.get(method) ?? UNKNOWN_NOTIFICATION;
}
