import { type ReactNode, useState } from 'react';
import type { OperationView } from '#api/operations';
import { api, useApi } from '#console/api/index.ts';
import {
  Button,
  capitalised,
  FormDialog,
  Notice,
  Prose,
  Status,
  type Step,
  Steps,
  Time,
  type Tone,
} from '#console/ui/index.ts';

/** No event announces a step. */
const STEP_POLL_MS = 700;
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });
const STEPS = {
  deploy: ['upload', 'verify', 'swap', 'restart', 'health'],
  restart: ['restart', 'health'],
};
const TONES: Record<OperationView['state'], Tone> = {
  pending: 'accent',
  running: 'accent',
  complete: 'success',
  failed: 'danger',
  interrupted: 'warning',
};

function isOver({ state }: OperationView): boolean {
  return state !== 'pending' && state !== 'running';
}

export function describeOperation({ kind, version }: OperationView): string {
  return [capitalised(kind), version].filter(Boolean).join(' ');
}

export function OperationStatus({ state, errorCode, rolledBack }: OperationView): ReactNode {
  if (errorCode === 'cancelled') return <Status>Cancelled</Status>;
  return <Status tone={TONES[state]}>{rolledBack ? 'Rolled back' : capitalised(state)}</Status>;
}

/** Empty after a failure, because the record then no longer says which step was running. */
function stepsOf({ kind, step = '', state, result }: OperationView): Step[] {
  if (step === 'rollback' || (result && state !== 'complete')) return [];
  if (step === 'finish' && state !== 'complete') return [];
  const names = STEPS[kind];
  const at = state === 'complete' ? names.length : Math.max(0, names.indexOf(step));
  return names.map((name, index) => ({
    name: capitalised(name),
    state: index < at ? 'done' : index === at && state === 'running' ? 'running' : 'ahead',
  }));
}

function Cancel({ id, kind, host, cancelRequested }: OperationView): ReactNode {
  const [isAsked, setIsAsked] = useState(false);
  return (
    <>
      <Button
        small
        needs="hosts:operate"
        disabled={cancelRequested}
        onClick={() => setIsAsked(true)}
      >
        {cancelRequested ? 'Cancelling…' : 'Cancel operation'}
      </Button>
      {isAsked && (
        <FormDialog
          title="Cancel this operation?"
          submit="Cancel operation"
          dismiss="Let it run"
          danger
          onSubmit={() => api('POST /v1/operations/{id}/cancel', { params: { id } })}
          onClose={() => setIsAsked(false)}
        >
          <p>
            {kind === 'deploy'
              ? `It stops at the next safe point, and ${host} goes back to the file that it had.`
              : 'It stops if the hub has not been touched yet, and otherwise runs to its end.'}{' '}
            If the host cannot be reached, it ends with its outcome unknown.
          </p>
        </FormDialog>
      )}
    </>
  );
}

/** An operation's steps and lines, as they happen. */
export function Operation({ known }: { known: OperationView }): ReactNode {
  const { data: polled } = useApi(
    'GET /v1/operations/{id}',
    { params: { id: known.id } },
    { on: [], pollMs: STEP_POLL_MS, enabled: !isOver(known) },
  );
  const operation = isOver(known) ? known : (polled ?? known);
  const { progress, result, state, actor, createdAt } = operation;
  const steps = stepsOf(operation);
  return (
    <section className="card stack" aria-label={describeOperation(operation)}>
      <header className="row">
        <h3>{describeOperation(operation)}</h3>
        <OperationStatus {...operation} />
        <span className="toolbar-end muted">
          {actor} · <Time at={createdAt} />
        </span>
        {!isOver(operation) && <Cancel {...operation} />}
      </header>
      {steps.length > 0 && <Steps steps={steps} />}
      {progress.length > 0 && (
        <div className="progress-lines" role="log" aria-label="Progress">
          {progress.map(({ ts, message }, index) => (
            <p key={operation.progressTotal - progress.length + index}>
              <time dateTime={ts}>{CLOCK.format(new Date(ts))}</time>
              <span>{message}</span>
            </p>
          ))}
        </div>
      )}
      {result && (
        <Notice tone={operation.errorCode === 'cancelled' ? 'neutral' : TONES[state]}>
          <span className="lines">
            <Prose text={result.message} />
          </span>
        </Notice>
      )}
    </section>
  );
}
