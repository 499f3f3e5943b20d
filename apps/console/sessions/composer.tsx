import { ArrowUp, ImagePlus, ListPlus, Square, X } from 'lucide-react';
import { type KeyboardEvent, type ReactNode, useRef } from 'react';
import type { Thread } from '#appwire/threads';
import { useStore } from '#console/appwire/hooks.ts';
import { MAX_UNSENT, type Prompt } from '#console/appwire/outbox.ts';
import { IMAGE_TYPES } from '#console/transcript/images.tsx';
import { Button, toast } from '#console/ui/index.ts';
import { type PendingInput, isBlank, NO_PROMPT } from './pending-input.ts';

const MAX_IMAGES = 8;
/** For all of a prompt's images. */
const MAX_IMAGE_MIB = 8;
const MAX_TEXT_LENGTH = 1024 * 1024;

function base64Of(file: File): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.addEventListener('load', () => resolve((reader.result as string).split(',')[1] ?? ''));
    reader.addEventListener('error', () => reject(new Error(`${file.name} cannot be read.`)));
    reader.readAsDataURL(file);
  });
}

async function imageOf(file: File, held: Prompt['images']): Promise<Prompt['images'][number]> {
  const { name, type: mediaType, size } = file;
  const heldBytes = held.reduce((sum, { data }) => sum + data.length * 0.75, 0);
  if (!IMAGE_TYPES.includes(mediaType))
    throw new Error(`${name} is not a PNG, JPEG, GIF or WebP image.`);
  if (held.length >= MAX_IMAGES || heldBytes + size > MAX_IMAGE_MIB * 1024 * 1024) {
    const limit = `A message takes ${MAX_IMAGES} images, of ${MAX_IMAGE_MIB} MiB in all.`;
    throw new Error(`${name} was left out. ${limit}`);
  }
  return { name, mediaType, data: await base64Of(file) };
}

async function attach({ draft }: PendingInput, files: File[]): Promise<void> {
  for (const file of files) {
    await imageOf(file, draft.get().images).then(
      (image) => draft.change({ images: [...draft.get().images, image] }),
      (error: Error) => toast(error.message, 'danger'),
    );
  }
}

interface ComposerProps {
  thread: Thread;
  pendingInput: PendingInput;
  onSent: () => void;
}

export function Composer({ thread, pendingInput, onSent }: ComposerProps): ReactNode {
  const { draft, outbox } = pendingInput;
  const prompt = useStore(draft);
  const unsent = useStore(outbox);
  const picker = useRef<HTMLInputElement>(null);
  const field = useRef<HTMLTextAreaElement>(null);
  const { send, queue, interrupt } = thread.evener.capabilities;
  // The capability says only that the session's turns can be interrupted.
  const canInterrupt = interrupt && thread.status.type === 'active';
  const isShell = thread.modelProvider === 'shell';
  const queues = !send && queue;
  const canSubmit = !isBlank(prompt) && unsent.length < MAX_UNSENT;

  const submit = (): void => {
    if (!canSubmit) return;
    if (prompt.text.length > MAX_TEXT_LENGTH) {
      return toast('The message is over 1 MiB. Put it in a file on the host instead.', 'danger');
    }
    outbox.prompt(thread, prompt);
    draft.change(NO_PROMPT);
    field.current?.focus();
    onSent();
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    // A phone's keyboard has no other way to begin a line.
    const breaksLine = event.shiftKey || matchMedia('(pointer: coarse)').matches;
    if (event.key !== 'Enter' || breaksLine || event.nativeEvent.isComposing) return;
    event.preventDefault();
    submit();
  };

  return (
    <div className="composer">
      <textarea
        ref={field}
        aria-label="Message"
        placeholder={isShell ? 'Run a command…' : 'Message the agent…'}
        spellCheck={!isShell}
        autoCapitalize={isShell ? 'off' : undefined}
        value={prompt.text}
        onChange={({ target }) => draft.change({ text: target.value })}
        onKeyDown={onKeyDown}
        onPaste={({ clipboardData }) =>
          void (isShell || attach(pendingInput, [...clipboardData.files]))
        }
      />
      {prompt.images.length > 0 && (
        <div className="row">
          {prompt.images.map((image, index) => (
            <Button
              key={index}
              small
              icon={X}
              aria-label={`Remove ${image.name}`}
              onClick={() => draft.change({ images: prompt.images.filter((it) => it !== image) })}
            >
              {image.name.slice(-32)}
            </Button>
          ))}
        </div>
      )}
      <div className="row">
        <input
          ref={picker}
          hidden
          multiple
          type="file"
          accept={IMAGE_TYPES.join(',')}
          onChange={({ target }) => {
            void attach(pendingInput, [...(target.files ?? [])]);
            target.value = '';
          }}
        />
        {!isShell && (
          <Button
            small
            variant="ghost"
            icon={ImagePlus}
            aria-label="Attach images"
            onClick={() => picker.current?.click()}
          />
        )}
        <small>
          <span>
            <kbd>Enter</kbd> {queues ? 'queues it for after this turn' : 'sends'}
          </span>
        </small>
        {canInterrupt && (
          <Button
            small
            icon={Square}
            busy={unsent.some(
              ({ method, state }) => method === 'turn/interrupt' && state === 'sending',
            )}
            onClick={() => outbox.interrupt(thread)}
          >
            Interrupt
          </Button>
        )}
        <Button
          small
          variant="primary"
          icon={queues ? ListPlus : ArrowUp}
          disabled={!canSubmit}
          onClick={submit}
        >
          {queues ? 'Queue' : 'Send'}
        </Button>
      </div>
    </div>
  );
}
