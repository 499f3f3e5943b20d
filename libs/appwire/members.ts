import { fieldOf, foldKey, scan, type Shape } from './scan.ts';
import { type Edit, encode, type Parts, sizeOf, small, splice } from './splice.ts';
import type { Work } from './work.ts';

const MAX_MEMBERS = 256;
const MAX_KEY_BYTES = 1024;
const EVERY_MEMBER: Shape<true> = { anyField: { tag: true } };
const [OPEN, CLOSE] = [Buffer.from('{'), Buffer.from('}')];
const [COLON, COMMA] = [Buffer.from(':'), Buffer.from(',')];

interface Member {
  readonly key: Buffer;
  readonly value: Buffer;
}

/** An object's top level, with each value still as text. Of duplicate keys the last counts. */
export class Members {
  readonly #members: ReadonlyMap<string, Member>;

  private constructor(members: ReadonlyMap<string, Member>) {
    this.#members = members;
  }

  static from(values: Record<string, unknown>): Members {
    return new Members(new Map()).with(values);
  }

  static *of(object: Buffer): Work<Members> {
    const members = new Map<string, Member>();
    let count = 0;
    yield* scan(object, EVERY_MEMBER, (_tag, start, end, keyStart, keyEnd) => {
      if (++count > MAX_MEMBERS || keyEnd - keyStart > MAX_KEY_BYTES) {
        throw new RangeError(`over ${MAX_MEMBERS} fields, or a name over ${MAX_KEY_BYTES} bytes`);
      }
      const key = object.subarray(keyStart, keyEnd);
      members.set(foldKey(small(key) as string), { key, value: object.subarray(start, end) });
    });
    return new Members(members);
  }

  get size(): number {
    return sizeOf(this.parts());
  }

  /** Folded to lower case. */
  names(): string[] {
    return [...this.#members.keys()];
  }

  raw(name: string): Buffer | undefined {
    return this.#members.get(name.toLowerCase())?.value;
  }

  /** Undefined for a value that is too long to be a name, a flag or a count. */
  get(name: string): unknown {
    return small(this.raw(name));
  }

  /** A copy with these members set, or left out where the value is undefined. */
  with(changes: Record<string, unknown>): Members {
    const members = new Map(this.#members);
    for (const [name, value] of Object.entries(changes)) {
      if (value === undefined) members.delete(name.toLowerCase());
      else members.set(name.toLowerCase(), { key: encode(name), value: encode(value) });
    }
    return new Members(members);
  }

  parts(): Parts {
    return join([...this.#members.values()].map(({ key, value }) => [key, [value]]));
  }

  *splice<Tag>(shape: Shape<Tag>, edit: Edit<Tag>): Work<Parts> {
    const entries: [Buffer, Parts][] = [];
    for (const [name, { key, value }] of this.#members) {
      const field = fieldOf(shape, name);
      entries.push([key, field ? yield* splice(value, field, edit) : [value]]);
    }
    return join(entries);
  }
}

function join(entries: [key: Buffer, value: Parts][]): Parts {
  const parts: Buffer[] = [OPEN];
  for (const [key, value] of entries) {
    if (parts.length > 1) parts.push(COMMA);
    parts.push(key, COLON);
    for (const part of value) parts.push(part);
  }
  parts.push(CLOSE);
  return parts;
}
