import { useMutation } from '@tanstack/react-query';
import { type ReactNode, useEffect, useState } from 'react';
import { navigate } from 'wouter/use-browser-location';
import { DroverError, hasCode } from '#api/error';
import type { Planned, PlanOptions } from '#api/operations';
import { api, useAction } from '#console/api/index.ts';
import { hostPath } from '#console/fleet/host-rows.ts';
import { VersionOptions } from '#console/releases/version-options.tsx';
import { useVersions } from '#console/releases/versions.ts';
import {
  Button,
  Dialog,
  ErrorNotice,
  Facts,
  Field,
  Loaded,
  Notice,
  Prose,
  Select,
  Spinner,
} from '#console/ui/index.ts';
import type { HostDialogProps } from './confirmations.tsx';

async function requestPlan(name: string, body: PlanOptions): Promise<Planned> {
  const result = await api('POST /v1/hosts/{name}/plan', { params: { name }, body });
  if (result.outcome === 'planned') return result;
  throw new DroverError('conflict', 'There is no plan.', result.staleFacts.message);
}

function PlanFacts({ plan, digest, warnings }: Planned): ReactNode {
  const health = plan.runningHealthy ? 'healthy' : 'not healthy';
  return (
    <>
      <div className="card">
        <Facts
          facts={{
            'Runs now': plan.runningVersion
              ? `${plan.runningVersion}, ${health}`
              : 'No hub answers',
            'Will run': <strong>{plan.controllerRevision}</strong>,
            File: <code>{plan.targetPath}</code>,
            'SHA-256': <code>{digest}</code>,
          }}
        />
      </div>
      {warnings.map((warning) => (
        <Notice key={warning} tone="warning">
          <Prose text={warning} />
        </Notice>
      ))}
      <p>
        {plan.restartFollows
          ? 'The hub restarts, and sessions keep running. If the new hub is not healthy, Drover puts the old one back.'
          : 'The hub is not restarted.'}
      </p>
    </>
  );
}

/** Plans at once, then waits for a confirmation. */
function PlanDialog(props: HostDialogProps & { options: PlanOptions }): ReactNode {
  const { host, onClose, options } = props;
  const { name } = host;
  const plan = useMutation({ mutationFn: (given: PlanOptions) => requestPlan(name, given) });
  const deploy = useAction(
    async (token: string) => {
      await api('POST /v1/hosts/{name}/deploy', { params: { name }, body: { token } });
      navigate(hostPath(name));
    },
    { showsError: true },
  );
  const { mutate, data: planned } = plan;
  useEffect(() => mutate(options), [mutate, options]);
  const needsReplace = hasCode(plan.error, 'replace_required');
  const planAgain = (): void => {
    deploy.reset();
    mutate({ ...plan.variables, ...(needsReplace && { replace: true }) });
  };
  const verb = options.rollback ? 'Roll back to' : 'Deploy';

  return (
    <Dialog title={options.rollback ? `Roll ${name} back` : `Deploy to ${name}`} onClose={onClose}>
      <div className="stack">
        {plan.isPending && <Spinner>Looking at {name}. This changes nothing.</Spinner>}
        {planned && <PlanFacts {...planned} />}
        <ErrorNotice error={plan.error ?? deploy.error} />
        <footer>
          <Button onClick={onClose}>Cancel</Button>
          {(plan.isError || deploy.isError) && (
            <Button onClick={planAgain}>
              {needsReplace ? 'Plan to replace it' : 'Plan again'}
            </Button>
          )}
          {planned && !deploy.isError && (
            <Button
              variant="primary"
              busy={deploy.isPending}
              onClick={() => deploy.mutate(planned.token, { onSuccess: onClose })}
            >
              {verb} {planned.plan.controllerRevision}
            </Button>
          )}
        </footer>
      </div>
    </Dialog>
  );
}

const ROLLBACK = { rollback: true };

export function RollbackDialog(props: HostDialogProps): ReactNode {
  return <PlanDialog {...props} options={ROLLBACK} />;
}

export function DeployDialog({ host, onClose }: HostDialogProps): ReactNode {
  const versions = useVersions();
  const [version, setVersion] = useState('');
  const [options, setOptions] = useState<PlanOptions>();
  if (options) return <PlanDialog host={host} options={options} onClose={onClose} />;
  return (
    <Dialog title={`Deploy to ${host.name}`} onClose={onClose}>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          setOptions(version ? { version } : {});
        }}
      >
        <Loaded query={versions}>
          {(all) => (
            <Field label="Release" hint="You see the plan before anything changes.">
              <Select autoFocus value={version} onChange={({ target }) => setVersion(target.value)}>
                <option value="">This host's target</option>
                <VersionOptions versions={all} />
              </Select>
            </Field>
          )}
        </Loaded>
        <footer>
          <Button onClick={onClose}>Cancel</Button>
          <Button type="submit" variant="primary">
            Plan
          </Button>
        </footer>
      </form>
    </Dialog>
  );
}
