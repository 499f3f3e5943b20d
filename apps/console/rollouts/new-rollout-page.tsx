import { type ReactNode, useState } from 'react';
import { navigate } from 'wouter/use-browser-location';
import type { RolloutPlan, RolloutSpec } from '#api/rollouts';
import { api, useAction } from '#console/api/index.ts';
import {
  Button,
  type Column,
  ErrorNotice,
  filledFields,
  Notice,
  Page,
  plural,
  Prose,
  Section,
  Table,
  useUrlState,
} from '#console/ui/index.ts';
import { type GridHost, HostGrid, HostState } from './host-grid.tsx';
import { SpecFields, specOf } from './spec-fields.tsx';
import { describePace, describeRollout } from './words.ts';

const REMARKS: Column<GridHost>[] = [
  { header: 'Host', width: '22%', cell: ({ host }) => <strong>{host}</strong> },
  { header: 'State', width: '104px', cell: ({ state }) => <HostState state={state} /> },
  { header: 'Remark', cell: ({ message }) => <Prose text={message} /> },
];

function Plan({ plan, onBack }: { plan: RolloutPlan; onBack: () => void }): ReactNode {
  const start = useAction(
    async () => {
      const { id } = await api('POST /v1/rollouts', { body: { planId: plan.planId } });
      navigate(`/rollouts/${id}`, { replace: true });
    },
    { showsError: true },
  );
  const hosts = plan.hosts.map(({ host, batch, action, reason, warnings }): GridHost => ({
    host,
    batch,
    state: action === 'change' ? 'pending' : action,
    message: [reason, ...warnings].filter(Boolean).join(' '),
  }));
  const changed = plan.hosts.filter(({ action }) => action === 'change').length;
  const remarked = hosts.filter(({ message }) => message);
  const effect = plan.release
    ? `Sessions keep running. Once it completes, ${plan.release} is the target of these hosts.`
    : 'Sessions keep running.';
  return (
    <Section
      title={`${describeRollout(plan)} would restart ${plural(changed, 'hub')}`}
      description={<Prose text={`${describePace(plan.pace)} ${effect}`} />}
      actions={
        <>
          <Button autoFocus onClick={onBack}>
            Back
          </Button>
          <Button variant="primary" busy={start.isPending} onClick={() => start.mutate()}>
            Start rollout
          </Button>
        </>
      }
    >
      <ErrorNotice error={start.error} />
      {plan.warnings.map((warning) => (
        <Notice key={warning} tone="warning">
          <Prose text={warning} />
        </Notice>
      ))}
      <HostGrid hosts={hosts} />
      {remarked.length > 0 && (
        <Table label="Remarks" columns={REMARKS} rows={remarked} rowKey={({ host }) => host} />
      )}
    </Section>
  );
}

export function NewRolloutPage(): ReactNode {
  const [release] = useUrlState('release');
  const [plan, setPlan] = useState<RolloutPlan>();
  const planning = useAction((body: RolloutSpec) => api('POST /v1/rollouts/plan', { body }), {
    showsError: true,
  });
  return (
    <Page title="New rollout" parent={{ href: '/rollouts', label: 'Rollouts' }}>
      {plan && <Plan plan={plan} onBack={() => setPlan(undefined)} />}
      <div className="narrow" hidden={plan !== undefined}>
        <form
          className="card stack"
          onSubmit={(event) => {
            event.preventDefault();
            planning.mutate(specOf(filledFields(event.currentTarget)), { onSuccess: setPlan });
          }}
        >
          <SpecFields release={release || undefined} />
          <ErrorNotice error={planning.error} />
          <footer>
            <small>Planning looks at each host, and changes none.</small>
            <Button type="submit" variant="primary" busy={planning.isPending}>
              Plan
            </Button>
          </footer>
        </form>
      </div>
    </Page>
  );
}
