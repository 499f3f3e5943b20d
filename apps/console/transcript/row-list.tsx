import { ArrowDown } from 'lucide-react';
import {
  memo,
  type ReactNode,
  type Ref,
  useCallback,
  useEffect,
  useImperativeHandle,
  useState,
} from 'react';
import { type Components, Virtuoso } from 'react-virtuoso';
import type { ThreadItem } from '#appwire/threads';
import type { LiveSession } from '#console/appwire/hooks.ts';
import type { Row } from '#console/appwire/rows.ts';
import { MAX_ITEMS } from '#console/appwire/transcript.ts';
import { Button, Spinner, Status } from '#console/ui/index.ts';
import { ItemEntry, TurnEnd } from './entries.tsx';
import { Fallback } from './fallback.tsx';
import { useTail } from './use-tail.ts';

const OVERSCAN_PX = 800;
/** Without it, every unmeasured row is taken to be as tall as the first one drawn. */
const USUAL_ROW_PX = 64;
const LOAD_WITHIN_ROWS = 10;
const UNREADABLE = <small className="aside">The host sent an item that cannot be shown.</small>;

function Start({ context: { older, loadOlder } }: { context: LiveSession }): ReactNode {
  return (
    <div className="transcript-start muted">
      {older === 'none' && 'Start of the session'}
      {older === 'loading' && <Spinner>Loading earlier messages…</Spinner>}
      {older === 'full' &&
        `This page holds ${MAX_ITEMS.toLocaleString('en')} items. An export has them all.`}
      {older === 'more' && (
        <Button small onClick={loadOlder}>
          Load earlier messages
        </Button>
      )}
    </div>
  );
}

function End({ context: { thread } }: { context: LiveSession }): ReactNode {
  const isWorking = thread?.status.type === 'active' && !thread.evener.pendingEscalations?.length;
  return (
    <div className="entry transcript-end muted">
      {isWorking && <Status tone="accent">Working…</Status>}
    </div>
  );
}

const PARTS: Components<Row, LiveSession> = { Header: Start, Footer: End };

interface ItemRowProps {
  rowKey: string;
  item: ThreadItem;
  isOpen: boolean;
  toggle: (key: string) => void;
}

const ItemRow = memo(({ rowKey, item, isOpen, toggle }: ItemRowProps) => (
  <ItemEntry item={item} isOpen={isOpen} onToggle={() => toggle(rowKey)} />
));

export interface RowListHandle {
  follow: () => void;
}

interface RowListProps {
  session: LiveSession;
  /** The first row's number. It falls as earlier rows are added, which keeps the view still. */
  firstIndex: number;
  /** The row to open at, and mark. Default: the end. */
  foundKey: string | undefined;
  ref?: Ref<RowListHandle>;
}

/** Draws only the rows that are near the view. */
export function RowList({ session, firstIndex, foundKey, ref }: RowListProps): ReactNode {
  const { rows, older, problem, loadOlder } = session;
  const [scroller, setScroller] = useState<HTMLElement>();
  const scrollerRef = useCallback(
    (element: unknown) => setScroller((element as HTMLElement | null) ?? undefined),
    [],
  );
  const { isFollowing, follow, onResize } = useTail(scroller, !foundKey);
  useImperativeHandle(ref, () => ({ follow }), [follow]);
  const [start] = useState(() =>
    foundKey
      ? ({ index: rows.findIndex(({ key }) => key === foundKey), align: 'center' } as const)
      : ({ index: 'LAST', align: 'end' } as const),
  );

  // Kept here, since a row that is scrolled away is unmounted.
  const [opened, setOpened] = useState<ReadonlySet<string>>(new Set());
  const toggle = useCallback((key: string) => {
    setOpened(
      (keys) => new Set(keys.has(key) ? [...keys].filter((it) => it !== key) : [...keys, key]),
    );
  }, []);

  const [topIndex, setTopIndex] = useState(Infinity);
  const wantsOlder = older === 'more' && !problem && topIndex - firstIndex < LOAD_WITHIN_ROWS;
  useEffect(() => {
    if (wantsOlder) loadOlder();
  }, [wantsOlder, firstIndex, loadOlder]);

  return (
    <>
      <Virtuoso
        role="region"
        aria-label="Transcript"
        data={rows}
        context={session}
        components={PARTS}
        firstItemIndex={firstIndex}
        initialTopMostItemIndex={start}
        increaseViewportBy={OVERSCAN_PX}
        defaultItemHeight={USUAL_ROW_PX}
        skipAnimationFrameInResizeObserver
        scrollerRef={scrollerRef}
        totalListHeightChanged={onResize}
        rangeChanged={({ startIndex }) => setTopIndex(startIndex)}
        computeItemKey={(_index, row) => row.key}
        itemContent={(_index, row) => (
          <div
            className="entry"
            data-type={'item' in row ? row.item.type : 'turnEnd'}
            data-found={row.key === foundKey || undefined}
          >
            <Fallback instead={UNREADABLE}>
              {'item' in row ? (
                <ItemRow
                  rowKey={row.key}
                  item={row.item}
                  isOpen={opened.has(row.key)}
                  toggle={toggle}
                />
              ) : (
                <TurnEnd turn={row.turn} />
              )}
            </Fallback>
          </div>
        )}
      />
      {!isFollowing && (
        <div className="to-latest">
          <Button small icon={ArrowDown} onClick={follow}>
            Jump to latest
          </Button>
        </div>
      )}
    </>
  );
}
