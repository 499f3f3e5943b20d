import {
  ChevronRight,
  FilePen,
  FileText,
  Globe,
  LoaderCircle,
  type LucideIcon,
  Search,
  SquareTerminal,
  Wrench,
} from 'lucide-react';
import { type ReactNode, useMemo } from 'react';
import { requestedChange, toolStatus, toolTitle } from '#appwire/items';
import type { ThreadItem } from '#appwire/threads';
import { Badge, plural } from '#console/ui/index.ts';
import { changeLines, type DiffLine, diffLines, isDiff } from './diff-lines.ts';
import { Images } from './images.tsx';
import { Diff, MAX_DIFF_LINES, Output } from './output.tsx';
import { formatElapsed, outputLines } from './text.ts';
import { WholeOutput } from './whole-output.tsx';

const PREVIEW_LINES = 10;
const PREVIEW_DIFF_LINES = 24;
const COMMAND = /shell|exec|bash|command/i;
const ICONS: [RegExp, LucideIcon][] = [
  [COMMAND, SquareTerminal],
  [/edit|write|patch|move|delete/i, FilePen],
  [/fetch|web/i, Globe],
  [/search|grep|glob|find/i, Search],
  [/read/i, FileText],
];

export interface Foldable {
  item: ThreadItem;
  isOpen: boolean;
  onToggle: () => void;
}

function indented(json: string): string {
  try {
    return JSON.stringify(JSON.parse(json), null, 2);
  } catch {
    return json;
  }
}

function diffOf(item: ThreadItem, output: string[]): { diff?: DiffLine[]; isOutput?: boolean } {
  if (output.length <= MAX_DIFF_LINES && isDiff(output))
    return { diff: diffLines(output), isOutput: true };
  // Evener's output only confirms an edit. One that failed changed nothing.
  const change = item.status === 'failed' ? undefined : requestedChange(item);
  return change && change.length <= MAX_DIFF_LINES ? { diff: changeLines(change) } : {};
}

function Outcome({ item }: { item: ThreadItem }): ReactNode {
  const { exitCode, durationMs } = item;
  const status = toolStatus(item);
  if (status === 'inProgress')
    return <LoaderCircle className="spin" role="img" aria-label="Running" />;
  return (
    <>
      {status === 'interrupted' && <Badge tone="warning">Interrupted</Badge>}
      {status === 'failed' && (
        <Badge tone="danger">{exitCode ? `Exit ${exitCode}` : 'Failed'}</Badge>
      )}
      {durationMs !== undefined && <small>{formatElapsed(durationMs)}</small>}
    </>
  );
}

function Tally({ lines }: { lines: DiffLine[] }): ReactNode {
  const count = (wanted: string): number => lines.filter(({ kind }) => kind === wanted).length;
  return (
    <span className="mono tally">
      <span className="toned" data-tone="success">
        +{count('added')}
      </span>{' '}
      <span className="toned" data-tone="danger">
        −{count('removed')}
      </span>
    </span>
  );
}

/** Folded, it shows the start of a diff, and the end of what a command or a failure printed. */
export function ToolCall({ item, isOpen, onToggle }: Foldable): ReactNode {
  const { toolName = 'tool', argumentsJson = '{}', error } = item;
  const status = toolStatus(item);
  const Icon = ICONS.find(([pattern]) => pattern.test(toolName))?.[1] ?? Wrench;
  const lines = useMemo(() => outputLines(item.output ?? ''), [item.output]);
  const { diff, isOutput } = useMemo(() => diffOf(item, lines), [item, lines]);
  const isShown = isOpen || diff !== undefined || status === 'failed' || COMMAND.test(toolName);
  const all = (diff ?? lines).length;
  const shown = isOpen ? all : Math.min(all, diff ? PREVIEW_DIFF_LINES : PREVIEW_LINES);
  const more = isShown && all > shown && (
    <button type="button" className="tool-more" onClick={onToggle}>
      Show {plural(all - shown, diff ? 'more line' : 'earlier line')}
    </button>
  );
  return (
    <div className="tool">
      <button type="button" className="tool-head" aria-expanded={isOpen} onClick={onToggle}>
        <Icon />
        <strong>{toolName}</strong>
        <span className="truncate mono muted">{toolTitle(item)}</span>
        {diff && <Tally lines={diff} />}
        <Outcome item={item} />
        <ChevronRight className="chevron" />
      </button>
      {isOpen && argumentsJson !== '{}' && (
        <Output label="Arguments" text={indented(argumentsJson)} />
      )}
      {diff && <Diff lines={diff.slice(0, shown)} />}
      {more}
      {!diff && isShown && all > 0 && (
        <Output label="Output" text={lines.slice(-shown).join('\n')} />
      )}
      {diff && !isOutput && isOpen && lines.length > 0 && (
        <Output label="Output" text={lines.join('\n')} />
      )}
      {isShown && <WholeOutput item={item} />}
      {isOpen && all === 0 && !error && <small className="tool-note">No output</small>}
      {error && (
        <p className="tool-note toned verbatim" data-tone="danger">
          {error}
        </p>
      )}
      <Images images={item.outputImages} />
    </div>
  );
}
