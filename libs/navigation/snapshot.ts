import { createHash } from 'node:crypto';
import type { SessionValue } from '#api/navigation';

type Owner =
  { kind: 'resource_root'; slot: string } | { kind: 'entity'; slot: string; entityKey: string };

/** The entities and containers of one response. */
export class Snapshot {
  readonly entities: { key: string; kind: string; value: object }[] = [];
  readonly containers: { key: string; owner: Owner; children: string[] }[] = [];
  readonly #scope: string;

  constructor(scope: string) {
    this.#scope = scope;
  }

  /** Returns its key. */
  entity(kind: string, identity: string, value: object): string {
    const digest = createHash('sha256').update(`${kind}\0${identity}`).digest('hex');
    const key = `${this.#scope}/entity/${digest}`;
    this.entities.push({ key, kind, value });
    return key;
  }

  sessions(values: SessionValue[]): string[] {
    return values.map((value) => {
      const key = this.entity('session', value.ref, value);
      this.owned(key, 'children', []);
      return key;
    });
  }

  root(slot: string, children: string[]): void {
    const owner = { kind: 'resource_root', slot } as const;
    this.containers.push({ key: `${this.#scope}/root/${slot}`, owner, children });
  }

  owned(entityKey: string, slot: string, children: string[]): void {
    const owner = { kind: 'entity', slot, entityKey } as const;
    this.containers.push({ key: `${entityKey}/${slot}`, owner, children });
  }
}

/** The leading values that fit in `maxBytes`, and always the first. */
export function fitting<Value>(values: Value[], maxBytes: number): Value[] {
  let bytes = 0;
  return values.filter(
    (value, index) =>
      (bytes += Buffer.byteLength(JSON.stringify(value))) <= maxBytes || index === 0,
  );
}
