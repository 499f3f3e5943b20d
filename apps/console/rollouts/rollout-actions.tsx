import { Pause, Play, RotateCw, Square, Undo2 } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { navigate } from 'wouter/use-browser-location';
import type { RolloutView } from '#api/rollouts';
import { api, useAction } from '#console/api/index.ts';
import { Button, FormDialog, plural } from '#console/ui/index.ts';

const needs = 'hosts:operate';

export function RolloutActions({ rollout }: { rollout: RolloutView }): ReactNode {
  const { id, kind, state, finishedAt, counts, hosts, rollbackPending } = rollout;
  const params = { id };
  const [asked, setAsked] = useState<'cancel' | 'retry' | 'rollback'>();
  const onClose = (): void => setAsked(undefined);
  const isPaused = state === 'paused';
  const toggle = useAction(() =>
    api(`POST /v1/rollouts/{id}/${isPaused ? 'resume' : 'pause'}`, { params }),
  );
  const changed = hosts.filter((host) => host.changed || host.state === 'updating').length;
  const unfinished = (counts.failed ?? 0) + (counts.reverted ?? 0) + (counts.cancelled ?? 0);
  const rollBack = async (): Promise<void> => {
    const body = { cancel: !finishedAt };
    const reply = await api('POST /v1/rollouts/{id}/rollback', { params, body });
    if (reply.kind === 'rollback') navigate(`/rollouts/${reply.id}`);
  };
  return (
    <>
      {(state === 'running' || isPaused) && (
        <>
          <Button icon={Square} needs={needs} onClick={() => setAsked('cancel')}>
            Cancel rollout
          </Button>
          <Button
            icon={isPaused ? Play : Pause}
            variant={isPaused ? 'primary' : 'default'}
            needs={needs}
            busy={toggle.isPending}
            onClick={() => toggle.mutate()}
          >
            {isPaused ? 'Resume' : 'Pause'}
          </Button>
        </>
      )}
      {finishedAt && !rollbackPending && unfinished > 0 && (
        <Button icon={RotateCw} needs={needs} onClick={() => setAsked('retry')}>
          Retry
        </Button>
      )}
      {kind === 'deploy' && changed > 0 && !rollbackPending && (
        <Button icon={Undo2} needs={needs} onClick={() => setAsked('rollback')}>
          Roll back
        </Button>
      )}
      {asked === 'cancel' && (
        <FormDialog
          title="Cancel this rollout?"
          submit="Cancel rollout"
          dismiss="Keep it"
          danger
          onSubmit={() => api('POST /v1/rollouts/{id}/cancel', { params })}
          onClose={onClose}
        >
          <p>
            No further host begins, and it ends once its running operations have. Hosts keep what
            they have by then. You can roll those back afterwards.
          </p>
        </FormDialog>
      )}
      {asked === 'retry' && (
        <FormDialog
          title="Retry this rollout?"
          submit="Retry"
          onSubmit={() => api('POST /v1/rollouts/{id}/retry', { params })}
          onClose={onClose}
        >
          <p>It goes on with {plural(unfinished, 'host')} that failed or that it did not reach.</p>
        </FormDialog>
      )}
      {asked === 'rollback' && (
        <FormDialog
          title="Roll this rollout back?"
          submit="Roll back"
          danger
          onSubmit={rollBack}
          onClose={onClose}
        >
          <p>
            {finishedAt
              ? 'A new rollout starts at once.'
              : 'This rollout is cancelled, and a new one starts once its running operations have ended.'}{' '}
            It returns {finishedAt ? plural(changed, 'host') : 'each host that was changed by then'}{' '}
            to the previous file and target, and restarts each hub. It has no canary, and goes on
            past a host that fails. Sessions keep running.
          </p>
        </FormDialog>
      )}
    </>
  );
}
