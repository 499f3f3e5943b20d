import { Download, Link2, Pencil, Power } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import type { ExportFormat } from '#api/shares';
import type { Thread } from '#appwire/threads';
import { useAction } from '#console/api/index.ts';
import { call } from '#console/appwire/calls.ts';
import { Button, Field, FormDialog, Input, Menu } from '#console/ui/index.ts';
import { downloadExport } from './download.ts';
import { ShareDialog } from './share-dialog.tsx';

export function SessionActions({ thread }: { thread: Thread }): ReactNode {
  const { ref, capabilities } = thread.evener;
  const [dialog, setDialog] = useState<'share' | 'rename' | 'stop'>();
  const close = (): void => setDialog(undefined);
  const save = useAction((format: ExportFormat) => downloadExport(ref, format));
  const needs = 'sessions:write';
  return (
    <>
      <Button icon={Link2} needs={needs} onClick={() => setDialog('share')}>
        Share
      </Button>
      <Menu
        label="More actions"
        items={[
          capabilities.rename === true && {
            label: 'Rename…',
            icon: Pencil,
            needs,
            onSelect: () => setDialog('rename'),
          },
          { label: 'Export as Markdown', icon: Download, onSelect: () => save.mutate('markdown') },
          { label: 'Export as JSON', icon: Download, onSelect: () => save.mutate('json') },
          capabilities.shutdown === true && {
            label: 'Stop session…',
            icon: Power,
            danger: true,
            needs,
            onSelect: () => setDialog('stop'),
          },
        ]}
      />
      {dialog === 'share' && <ShareDialog sessionRef={ref} onClose={close} />}
      {dialog === 'rename' && (
        <FormDialog
          title="Rename session"
          submit="Rename"
          onClose={close}
          onSubmit={({ name }) => call('evener/thread/name/set', { ref, name })}
        >
          <Field label="Name">
            <Input required name="name" maxLength={256} defaultValue={thread.name} />
          </Field>
        </FormDialog>
      )}
      {dialog === 'stop' && (
        <FormDialog
          danger
          title="Stop this session?"
          submit="Stop session"
          onClose={close}
          onSubmit={() => call('thread/shutdown', { ref })}
        >
          <p>
            Its process on {thread.source} ends, and so does any turn that is running. Queued
            messages are dropped. The transcript is kept, and a new message starts it again.
          </p>
        </FormDialog>
      )}
    </>
  );
}
