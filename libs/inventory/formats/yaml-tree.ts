// YAML as text, lists and maps that know their lines. No tag is acted on, and no text becomes a number.
import { isAlias, isMap, isScalar, LineCounter, type ParsedNode, parseDocument } from 'yaml';
import { mistakeAt, quoted } from '#inventory/problems';

const MAX_DEPTH = 64;
/** Counted with every alias expanded. */
const MAX_VALUES = 1_000_000;
const NULL = /^(|~|null|Null|NULL)$/;
/** Comes from text pasted from a web page. As indentation or after a colon, YAML would make it part of a name. */
const NO_BREAK_SPACE = /^[ -]*(\w[\w.-]*:)?\u00A0/m;
const PLAIN_TAG = /^(tag:yaml\.org,2002:(str|int|bool|null|map|seq)|!unsafe)$/;

export interface Tree {
  /** The file and line. For a member of a map, it is the line of its key. */
  place: string;
  value: string | null | Tree[] | Map<string, Tree>;
  /** A tag that asks for more than reading, such as `!vault`. */
  tag?: string;
}

function refuseTag({ place, tag }: Tree, what: string): void {
  if (tag === undefined) return;
  const message = `${what} has the tag ${quoted(tag)}, which Drover does not act on.`;
  throw mistakeAt(place, message, 'Give the plain value.');
}

export function asText(tree: Tree, what: string): string {
  refuseTag(tree, what);
  if (tree.value === null || typeof tree.value === 'string') return tree.value ?? '';
  throw mistakeAt(tree.place, `${what} must be one value, not a list or a map.`);
}

export function asList(tree: Tree, what: string): Tree[] {
  refuseTag(tree, what);
  if (tree.value === null || Array.isArray(tree.value)) return tree.value ?? [];
  throw mistakeAt(tree.place, `${what} must be a list.`);
}

export function asMap(tree: Tree, what: string): Map<string, Tree> {
  refuseTag(tree, what);
  if (tree.value === null || tree.value instanceof Map) return tree.value ?? new Map();
  throw mistakeAt(tree.place, `${what} must be a map, with a colon after each name.`);
}

export function readYaml(text: string, file: string): Tree {
  const lineCounter = new LineCounter();
  // The library's check for duplicate keys takes quadratic time.
  const options = { lineCounter, schema: 'failsafe', uniqueKeys: false, prettyErrors: false };
  const lines = text.replace(/\r\n?/g, '\n');
  const { contents, errors } = parseDocument(lines, options);
  const placeAt = (offset: number): string => `${file}:${lineCounter.linePos(offset).line}`;
  const pasted = lines.search(NO_BREAK_SPACE);
  if (pasted >= 0) {
    throw mistakeAt(placeAt(pasted), 'This line has a no-break space.', 'Use a plain space.');
  }
  const [error] = errors;
  if (error) {
    const cause =
      error.code === 'MULTIPLE_DOCS' ? 'it holds more than one document' : error.message;
    throw mistakeAt(placeAt(error.pos[0]), `This cannot be read as YAML: ${cause.slice(0, 200)}.`);
  }

  const anchors = new Map<string, { tree: Tree; size: number }>();
  let size = 0;

  const valueOf = (node: ParsedNode, place: string, depth: number): Tree['value'] => {
    if (isScalar(node)) return node.type === 'PLAIN' && NULL.test(node.source) ? null : node.source;
    if (isAlias(node)) return null;
    if (!isMap(node)) return node.items.map((item) => convert(item, place, depth));
    const members = new Map<string, Tree>();
    const merged: Tree[] = [];
    for (const pair of node.items) {
      const key = convert(pair.key, place, depth);
      const name = asText(key, 'A name');
      const member = { ...convert(pair.value, key.place, depth), place: key.place };
      const first = members.get(name);
      if (first)
        throw mistakeAt(key.place, `${quoted(name)} is also at ${first.place}.`, 'Keep one.');
      if (name === '<<') merged.push(...(Array.isArray(member.value) ? member.value : [member]));
      else members.set(name, member);
    }
    const inherited = merged.toReversed().flatMap((source) => [...asMap(source, 'What << merges')]);
    return inherited.length > 0 ? new Map([...inherited, ...members]) : members;
  };

  const convert = (node: ParsedNode | null, parent: string, depth: number): Tree => {
    if (!node) return { place: parent, value: null };
    const place = placeAt(node.range[0]);
    const sizeBefore = size;
    const target = isAlias(node) ? anchors.get(node.source) : undefined;
    size += target?.size ?? 1;
    if (size > MAX_VALUES || depth > MAX_DEPTH) {
      const limits = `${MAX_VALUES} values with its aliases expanded, or ${MAX_DEPTH} levels`;
      throw mistakeAt(place, `The file has over ${limits}.`, 'Split it.');
    }
    if (isAlias(node)) {
      if (target) return target.tree;
      throw mistakeAt(place, `No earlier anchor is named ${quoted(node.source)}.`);
    }
    const tag = node.tag === undefined || PLAIN_TAG.test(node.tag) ? undefined : node.tag;
    const tree = { place, value: valueOf(node, place, depth + 1), tag };
    if (node.anchor) anchors.set(node.anchor, { tree, size: size - sizeBefore });
    return tree;
  };

  return convert(contents, `${file}:1`, 0);
}
