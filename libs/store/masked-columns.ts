// Errors quote what hosts print, and reach these columns by many paths. They are masked here, once.
import {
  ColumnNode,
  type ColumnUpdateNode,
  InsertQueryNode,
  type KyselyPlugin,
  OperationNodeTransformer,
  PrimitiveValueListNode,
  TableNode,
  UpdateQueryNode,
  ValueNode,
  ValuesNode,
} from 'kysely';
import type { Masker } from '#appwire/masker';
import type { Database } from './schema.ts';

const MASKED_COLUMNS: { [Table in keyof Database]?: (keyof Database[Table])[] } = {
  events: ['data'],
  jobs: ['outcome'],
  hosts: ['last_attach_error', 'key_move_error'],
  remnants: ['reason'],
  operations: ['checkpoint', 'progress', 'result'],
  credential_deliveries: ['reason'],
  rollouts: ['reason'],
  rollout_hosts: ['message', 'notes'],
  host_drift: ['problem'],
  schedule_firings: ['message'],
};

/** In JSON only the strings are masked, so that it stays valid. */
function maskValue(masker: Masker, value: unknown): unknown {
  if (typeof value !== 'string') return value;
  const masked = masker.text(value);
  if (masked === value) return value;
  try {
    return JSON.stringify(masker.json(JSON.parse(value)));
  } catch {
    return masked;
  }
}

class MaskValues extends OperationNodeTransformer {
  constructor(private readonly masker: Masker) {
    super();
  }

  protected override transformValue(node: ValueNode): ValueNode {
    return { ...node, value: maskValue(this.masker, node.value) };
  }
}

class MaskColumns extends OperationNodeTransformer {
  constructor(
    private readonly masker: Masker,
    private readonly columns: readonly string[],
  ) {
    super();
  }

  protected override transformColumnUpdate(node: ColumnUpdateNode): ColumnUpdateNode {
    if (!ColumnNode.is(node.column) || !this.#isMasked(node.column)) return node;
    return { ...node, value: new MaskValues(this.masker).transformNode(node.value) };
  }

  protected override transformInsertQuery(given: InsertQueryNode): InsertQueryNode {
    const node = super.transformInsertQuery(given);
    if (!node.values || !ValuesNode.is(node.values)) return node;
    const isMasked = (index: number): boolean => this.#isMasked(node.columns?.[index]);
    const rows = node.values.values.map((row) => {
      const values = PrimitiveValueListNode.is(row)
        ? row.values.map((value) => ValueNode.create(value))
        : row.values;
      return {
        kind: 'ValueListNode' as const,
        values: values.map((value, index) =>
          isMasked(index) ? new MaskValues(this.masker).transformNode(value) : value,
        ),
      };
    });
    return { ...node, values: ValuesNode.create(rows) };
  }

  #isMasked(node: ColumnNode | undefined): boolean {
    return node !== undefined && this.columns.includes(node.column.name);
  }
}

/** Masks keys in what inserts and updates write to those columns. It does not see into raw SQL. */
export function maskingPlugin(currentMasker: () => Masker): KyselyPlugin {
  return {
    transformQuery({ node }) {
      const masker = currentMasker();
      const target =
        (InsertQueryNode.is(node) && node.into) || (UpdateQueryNode.is(node) && node.table);
      if (masker.isEmpty || !target || !TableNode.is(target)) return node;
      const columns = MASKED_COLUMNS[target.table.identifier.name as keyof Database];
      return columns ? new MaskColumns(masker, columns).transformNode(node) : node;
    },
    transformResult: ({ result }) => Promise.resolve(result),
  };
}
