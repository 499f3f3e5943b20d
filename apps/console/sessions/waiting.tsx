import { X } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Thread } from '#appwire/threads';
import { useStore } from '#console/appwire/hooks.ts';
import type { Mutation } from '#console/appwire/outbox.ts';
import { Badge, Button, type Tone } from '#console/ui/index.ts';
import type { PendingInput } from './pending-input.ts';

const LOOKS: Record<Mutation['state'], [string, Tone]> = {
  sending: ['Sending', 'accent'],
  refused: ['Not sent', 'danger'],
  unknown: ['May have been sent', 'warning'],
};

/** The turns that the host holds for later. */
export function Queue({
  thread,
  pendingInput,
}: {
  thread: Thread;
  pendingInput?: PendingInput;
}): ReactNode {
  const { preview, ids } = thread.evener.queue;
  if (!preview?.length) return null;
  return (
    <ul className="waiting" aria-label="Queue" tabIndex={0}>
      {preview.map((text, index) => (
        <li key={ids?.[index] ?? index}>
          <Badge>Queued</Badge>
          <div className="truncate">{text}</div>
          {pendingInput && (
            <Button
              small
              variant="ghost"
              icon={X}
              aria-label="Remove from the queue"
              onClick={() => pendingInput.outbox.cancelQueued(thread, index)}
            />
          )}
        </li>
      ))}
    </ul>
  );
}

function UnsentItem({
  mutation,
  pendingInput: { draft, outbox },
}: {
  mutation: Mutation;
  pendingInput: PendingInput;
}): ReactNode {
  const { id, method, state, prompt, message } = mutation;
  const [label, tone] = LOOKS[state];
  const what = method === 'turn/interrupt' ? 'Interrupt' : 'Remove from the queue';
  const edit = (): void => {
    if (!prompt) return;
    const { text, images } = draft.get();
    draft.change({
      text: [prompt.text, text].filter(Boolean).join('\n'),
      images: [...prompt.images, ...images],
    });
    outbox.dismiss(id);
  };
  return (
    <li>
      <Badge tone={tone}>{label}</Badge>
      <div>
        <span className="truncate">{prompt ? prompt.text || 'Images' : what}</span>
        {message && <small role={state === 'sending' ? undefined : 'alert'}>{message}</small>}
      </div>
      {state === 'unknown' && (
        <Button small title="It cannot run twice." onClick={() => outbox.retry(id)}>
          Send again
        </Button>
      )}
      {state !== 'sending' && prompt && (
        <Button small onClick={edit}>
          Edit
        </Button>
      )}
      {state !== 'sending' && (
        <Button
          small
          variant="ghost"
          icon={X}
          aria-label="Discard"
          onClick={() => outbox.dismiss(id)}
        />
      )}
    </li>
  );
}

/** What the host has not confirmed. */
export function Unsent({ pendingInput }: { pendingInput: PendingInput }): ReactNode {
  const shown = useStore(pendingInput.outbox).filter(({ prompt, message }) => prompt ?? message);
  if (shown.length === 0) return null;
  return (
    <ul className="waiting" aria-label="Unsent" tabIndex={0}>
      {shown.map((mutation) => (
        <UnsentItem key={mutation.id} mutation={mutation} pendingInput={pendingInput} />
      ))}
    </ul>
  );
}
