import type { MouseEvent, ReactNode } from 'react';
import { type TableComponents, TableVirtuoso } from 'react-virtuoso';
import { navigate } from 'wouter/use-browser-location';

/** A longer table renders only the rows that are near the window. */
const MAX_PLAIN_ROWS = 150;
const OVERSCAN_PX = 600;

export interface Column<Row> {
  header: string;
  cell: (row: Row) => ReactNode;
  /** Any CSS width. Columns without one share the rest. */
  width?: string;
  align?: 'right';
  /** Left out at a phone's width. */
  secondary?: boolean;
  /** Its header is only for screen readers, as for a column of buttons. */
  unnamed?: boolean;
}

interface TableProps<Row> {
  label: string;
  columns: readonly Column<Row>[];
  rows: readonly Row[];
  rowKey: (row: Row) => string;
  /** Where a click on the row leads. For the keyboard, a cell must link there too. */
  href?: (row: Row) => string;
  /** Shown in place of a table without rows. */
  empty?: ReactNode;
}

type Shared = Pick<TableProps<unknown>, 'label' | 'href' | 'rows'>;

function rowLink(href: string | undefined): object {
  if (!href) return {};
  const onClick = ({ target }: MouseEvent): void => {
    const isControl = (target as Element).closest('a, button, input, label, dialog');
    if (!isControl && !getSelection()?.toString()) navigate(href);
  };
  return { onClick, 'data-link': true };
}

const VIRTUAL_PARTS: TableComponents<unknown, Shared> = {
  Table: ({ context, ...props }) => (
    <table {...props} aria-label={context.label} aria-rowcount={context.rows.length + 1} />
  ),
  TableRow: ({ context, item, ...props }) => (
    <tr {...props} {...rowLink(context.href?.(item))} aria-rowindex={props['data-index'] + 2} />
  ),
};

export function Table<Row>(props: TableProps<Row>): ReactNode {
  const { label, columns, rows, rowKey, href, empty } = props;
  if (rows.length === 0 && empty) return empty;

  const look = ({ align, secondary }: Column<Row>): object => ({
    'data-align': align,
    'data-secondary': secondary || undefined,
  });
  const header = (): ReactNode => (
    <tr>
      {columns.map((column) => (
        <th key={column.header} scope="col" style={{ width: column.width }} {...look(column)}>
          <span className={column.unnamed ? 'sr-only' : undefined}>{column.header}</span>
        </th>
      ))}
    </tr>
  );
  const cells = (row: Row): ReactNode =>
    columns.map((column) => (
      <td key={column.header} {...look(column)}>
        {column.cell(row)}
      </td>
    ));

  return (
    <div className="table">
      {rows.length > MAX_PLAIN_ROWS ? (
        <TableVirtuoso
          useWindowScroll
          increaseViewportBy={OVERSCAN_PX}
          data={rows}
          context={{ label, href, rows } as Shared}
          components={VIRTUAL_PARTS as TableComponents<Row, Shared>}
          computeItemKey={(_index, row) => rowKey(row)}
          fixedHeaderContent={header}
          itemContent={(_index, row) => cells(row)}
        />
      ) : (
        <table aria-label={label}>
          <thead>{header()}</thead>
          <tbody>
            {rows.map((row) => (
              <tr key={rowKey(row)} {...rowLink(href?.(row))}>
                {cells(row)}
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </div>
  );
}
