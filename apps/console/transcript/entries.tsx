import { Brain, ChevronRight, CircleStop, Info, TriangleAlert } from 'lucide-react';
import type { ReactNode } from 'react';
import { itemText } from '#appwire/items';
import { outcomeOfEnd } from '#appwire/last-turn';
import type { Turn } from '#appwire/threads';
import { Notice } from '#console/ui/index.ts';
import { Images } from './images.tsx';
import { Markdown } from './markdown.tsx';
import { compact, formatElapsed } from './text.ts';
import { type Foldable, ToolCall } from './tool-call.tsx';

const MAX_UNFOLDED_LENGTH = 300;
const WARNINGS = ['error', 'warning', 'turn_limit', 'loop_detection'];

/** Reasoning, or a message of the system: a quiet line, which unfolds if there is more. */
function Aside({ item, isOpen, onToggle }: Foldable): ReactNode {
  const { type, eventKind = '' } = item;
  const text = itemText(item);
  const isWarning = WARNINGS.includes(eventKind);
  const Icon = type === 'reasoning' ? Brain : isWarning ? TriangleAlert : Info;
  if (type !== 'reasoning' && (isWarning || text.length <= MAX_UNFOLDED_LENGTH)) {
    return (
      <p className="aside toned" data-tone={isWarning ? 'warning' : 'neutral'}>
        <Icon />
        <span className="verbatim">{text || eventKind || type}</span>
      </p>
    );
  }
  return (
    <>
      <button type="button" className="aside" aria-expanded={isOpen} onClick={onToggle}>
        <Icon />
        <strong>
          {type === 'reasoning' ? 'Thinking' : eventKind.replace(/[_-]/g, ' ') || type}
        </strong>
        {!isOpen && <span className="truncate">{text.slice(0, MAX_UNFOLDED_LENGTH)}</span>}
        <ChevronRight className="chevron" />
      </button>
      {isOpen && <p className="aside-text verbatim muted">{text}</p>}
    </>
  );
}

export function ItemEntry(props: Foldable): ReactNode {
  const { type, source, text = '', images } = props.item;
  if (type === 'commandExecution') return <ToolCall {...props} />;
  if (type === 'agentMessage') return <Markdown text={text} />;
  if (type !== 'userMessage' && !(type === 'steering' && source === 'user'))
    return <Aside {...props} />;
  return (
    <div className="prompt">
      <span className="sr-only">Prompt: </span>
      {text && <p className="verbatim">{text}</p>}
      <Images images={images} />
    </div>
  );
}

export function TurnEnd({ turn }: { turn: Turn }): ReactNode {
  const { status, error, durationMs, usage, cost } = turn;
  const isLost = outcomeOfEnd(status, error?.message) === 'lost';
  if ((status === 'failed' || isLost) && error) {
    return (
      <Notice tone="warning" title={isLost ? 'The turn was lost.' : 'The turn failed.'}>
        <span className="verbatim">{error.message}</span>
      </Notice>
    );
  }
  const facts = [
    status === 'failed' && 'Failed',
    status === 'interrupted' && 'Interrupted',
    durationMs !== undefined && formatElapsed(durationMs),
    usage?.totalTokens !== undefined &&
      `${usage.isPartial ? 'at least ' : ''}${compact(usage.totalTokens)} tokens`,
    turn.drover?.isUsageUnknown && 'tokens unknown',
    cost,
  ];
  return (
    <small className="aside">
      {status !== 'completed' && <CircleStop />}
      {facts.filter(Boolean).join(' · ')}
    </small>
  );
}
