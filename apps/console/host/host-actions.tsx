import {
  Ban,
  CirclePlay,
  Flag,
  Pencil,
  Plug,
  Rocket,
  RotateCw,
  Star,
  Tags,
  Trash2,
  Undo2,
  Unplug,
} from 'lucide-react';
import { type ComponentType, type ReactNode, useState } from 'react';
import type { HostView } from '#api/hosts';
import { api, useAction } from '#console/api/index.ts';
import { Button, Menu } from '#console/ui/index.ts';
import {
  AdoptDialog,
  CordonDialog,
  DetachDialog,
  type HostDialogProps,
  RemoveDialog,
  RestartDialog,
} from './confirmations.tsx';
import { DeployDialog, RollbackDialog } from './deploy-dialog.tsx';
import { EditDialog, LabelsDialog } from './edit-dialog.tsx';

const OPERATE = { needs: 'hosts:operate' } as const;
const WRITE = { needs: 'hosts:write' } as const;
const WRITE_FLEET = { needs: 'hosts:write fleet' } as const;

export function HostActions({ host }: { host: HostView }): ReactNode {
  const { name } = host;
  const params = { name };
  // The dialog keeps the entry that it opened on, so Drover refuses it if that has changed since.
  const [open, setOpen] = useState<{ Dialog: ComponentType<HostDialogProps>; host: HostView }>();
  const ask = (Dialog: ComponentType<HostDialogProps>) => () => setOpen({ Dialog, host });
  const attach = useAction(() => api('POST /v1/hosts/{name}/attach', { params }), {
    done: `${name} is attached.`,
  });
  const uncordon = useAction(() => api('POST /v1/hosts/{name}/uncordon', { params, body: {} }));
  const makeDefault = useAction(() => api('PUT /v1/default-host', { body: { name } }), {
    done: `${name} is the default host.`,
  });
  const isOnline = host.state === 'online';
  const isWatched = isOnline || host.state === 'offline' || host.state === 'blocked';
  const isCordoned = host.cordons?.some(({ holder }) => holder === 'operator');

  return (
    <>
      <Button icon={RotateCw} {...OPERATE} onClick={ask(RestartDialog)}>
        Restart
      </Button>
      <Button
        icon={Rocket}
        variant={isOnline ? 'primary' : 'default'}
        {...OPERATE}
        onClick={ask(DeployDialog)}
      >
        Deploy
      </Button>
      {!isOnline && (
        <Button
          icon={Plug}
          variant="primary"
          {...OPERATE}
          busy={attach.isPending}
          onClick={() => attach.mutate()}
        >
          Attach
        </Button>
      )}
      <Menu
        label="More actions"
        items={[
          { label: 'Roll back', icon: Undo2, ...OPERATE, onSelect: ask(RollbackDialog) },
          { label: 'Edit', icon: Pencil, ...WRITE, onSelect: ask(EditDialog) },
          { label: 'Set labels', icon: Tags, ...WRITE_FLEET, onSelect: ask(LabelsDialog) },
          isCordoned
            ? { label: 'Uncordon', icon: CirclePlay, ...OPERATE, onSelect: uncordon.mutate }
            : { label: 'Cordon', icon: Ban, ...OPERATE, onSelect: ask(CordonDialog) },
          !host.isDefault && {
            label: 'Make default',
            icon: Star,
            ...WRITE_FLEET,
            onSelect: makeDefault.mutate,
          },
          { label: 'Adopt', icon: Flag, ...OPERATE, onSelect: ask(AdoptDialog) },
          isWatched && { label: 'Detach', icon: Unplug, ...OPERATE, onSelect: ask(DetachDialog) },
          { label: 'Remove', icon: Trash2, danger: true, ...WRITE, onSelect: ask(RemoveDialog) },
        ]}
      />
      {open && <open.Dialog host={open.host} onClose={() => setOpen(undefined)} />}
    </>
  );
}
