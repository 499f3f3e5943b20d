import './transcript.css';
import { MessagesSquare } from 'lucide-react';
import { type ReactNode, type Ref, useEffect, useState } from 'react';
import type { ItemPosition } from '#appwire/threads';
import { comparePositions } from '#console/appwire/history.ts';
import type { LiveSession } from '#console/appwire/hooks.ts';
import type { Row } from '#console/appwire/rows.ts';
import { Button, Empty, Loading, Notice, Spinner } from '#console/ui/index.ts';
import { RowList, type RowListHandle } from './row-list.tsx';
import { ReadOutputContext } from './whole-output.tsx';

const FIRST_INDEX = 10_000_000;

/** Numbers the first row so that every row keeps its number. `era` counts replaced histories. */
function useNumbering(rows: Row[]): { firstIndex: number; era: number } {
  const firstKey = rows[0]?.key;
  const [held, setHeld] = useState({ firstKey, firstIndex: FIRST_INDEX, era: 0 });
  if (held.firstKey === firstKey) return held;
  const added = rows.findIndex(({ key }) => key === held.firstKey);
  const next =
    added < 0
      ? { firstKey, firstIndex: FIRST_INDEX, era: held.era + 1 }
      : { firstKey, firstIndex: held.firstIndex - added, era: held.era };
  setHeld(next);
  return next;
}

/** Pages back to a position, once. */
function useSeek(
  session: LiveSession,
  at: ItemPosition | undefined,
): { isSeeking: boolean; key?: string } {
  const { rows, older, problem, loadOlder } = session;
  const [ended, setEnded] = useState<{ key?: string } | undefined>(at ? undefined : {});
  useEffect(() => {
    if (ended || rows.length === 0) return;
    const placed = rows.flatMap((row) => ('item' in row && row.item.position ? row : []));
    const isBehind = comparePositions(placed[0]?.item.position, at) > 0;
    if (isBehind && !problem && (older === 'more' || older === 'loading')) loadOlder();
    else
      setEnded({ key: placed.find(({ item }) => comparePositions(item.position, at) === 0)?.key });
  }, [ended, rows, older, problem, loadOlder, at?.entry, at?.item]);
  return { isSeeking: !ended, key: ended?.key };
}

function Trouble({ session }: { session: LiveSession }): ReactNode {
  const { problem, isDisconnected, readAgain } = session;
  if (isDisconnected)
    return <Notice tone="warning" title="The transcript is paused. Reconnecting…" />;
  if (!problem) return null;
  if (!problem.isFinal) {
    return (
      <Notice tone="warning" title="Waiting for the host…">
        {problem.message}
      </Notice>
    );
  }
  const retry = (
    <Button small onClick={readAgain}>
      Try again
    </Button>
  );
  return (
    <Notice tone="danger" title="The session cannot be read." actions={retry}>
      {problem.message}
    </Notice>
  );
}

interface TranscriptViewProps {
  session: LiveSession;
  /** The item to open at. Default: the end. */
  at?: ItemPosition;
  ref?: Ref<RowListHandle>;
  /** What stays in view below the transcript. */
  children?: ReactNode;
}

export function TranscriptView({ session, at, ref, children }: TranscriptViewProps): ReactNode {
  const { thread, rows, problem } = session;
  const { firstIndex, era } = useNumbering(rows);
  const { isSeeking, key } = useSeek(session, at);
  const foundKey = key && rows.some((row) => row.key === key) ? key : undefined;
  const instead = (): ReactNode => {
    if (!thread) return !problem && <Loading />;
    if (rows.length > 0) return <Spinner>Looking for the message…</Spinner>;
    return <Empty icon={MessagesSquare} title="Nothing has been said yet" />;
  };
  return (
    <div className="transcript">
      <div className="transcript-rows">
        {rows.length > 0 && !isSeeking ? (
          <ReadOutputContext value={session.readOutput}>
            <RowList
              key={era}
              ref={ref}
              session={session}
              firstIndex={firstIndex}
              foundKey={foundKey}
            />
          </ReadOutputContext>
        ) : (
          <div className="entry transcript-instead">{instead()}</div>
        )}
      </div>
      <div className="dock">
        <div role="status">
          <Trouble session={session} />
        </div>
        {children}
      </div>
    </div>
  );
}
