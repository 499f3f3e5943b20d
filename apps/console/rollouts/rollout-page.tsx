import type { ReactNode } from 'react';
import { Link, useParams } from 'wouter';
import type { RolloutHostView, RolloutView } from '#api/rollouts';
import { useApi } from '#console/api/index.ts';
import { hostPath } from '#console/fleet/host-rows.ts';
import {
  capitalised,
  Card,
  type Column,
  Facts,
  Loaded,
  Notice,
  Page,
  Prose,
  Section,
  Status,
  Table,
  Time,
} from '#console/ui/index.ts';
import { HOST_LOOKS, HostGrid, HostState } from './host-grid.tsx';
import { RolloutActions } from './rollout-actions.tsx';
import { describePace, describeProgress, describeRollout, ROLLOUT_TONES } from './words.ts';

const URGENCY = ['danger', 'warning', 'accent'];

function Detail({ host, message, operationId, checkRef }: RolloutHostView): ReactNode {
  return (
    <span className="detail-links">
      {message && (
        <span>
          <Prose text={message} />
        </span>
      )}
      {operationId && (
        <Link href={`${hostPath(host, 'history')}?operation=${operationId}`}>Steps</Link>
      )}
      {checkRef && <Link href={`/sessions/${encodeURIComponent(checkRef)}`}>Check</Link>}
    </span>
  );
}

const COLUMNS: Column<RolloutHostView>[] = [
  { header: 'Host', width: '22%', cell: ({ host }) => <Link href={hostPath(host)}>{host}</Link> },
  { header: 'State', width: '104px', cell: ({ state }) => <HostState state={state} /> },
  { header: 'Details', cell: (row) => <Detail {...row} /> },
  {
    header: 'Since',
    width: '96px',
    align: 'right',
    secondary: true,
    cell: ({ since }) => <Time at={since} />,
  },
];

function Content({ rollout }: { rollout: RolloutView }): ReactNode {
  const { state, reason, hosts, rollbackOf, rollbackId, rollbackPending, finishedAt } = rollout;
  const notable = URGENCY.flatMap((tone) =>
    hosts.filter((host) => HOST_LOOKS[host.state].tone === tone),
  );
  return (
    <>
      {reason && (
        <Notice tone={ROLLOUT_TONES[state]}>
          <Prose text={reason} />
        </Notice>
      )}
      {rollbackPending && <Notice>A rollback starts once this rollout has ended.</Notice>}
      {rollbackId && (
        <Notice>
          <Link href={`/rollouts/${rollbackId}`}>Rollout {rollbackId}</Link> rolls this one back.
        </Notice>
      )}
      <Section title={describeProgress(rollout)}>
        <HostGrid hosts={hosts} />
      </Section>
      {notable.length > 0 && (
        <Section title="Under way or in trouble">
          <Table label="Hosts" columns={COLUMNS} rows={notable} rowKey={({ host }) => host} />
        </Section>
      )}
      <Section title="Plan">
        <Card>
          <Facts
            facts={{
              Undoes: rollbackOf && (
                <Link href={`/rollouts/${rollbackOf}`}>Rollout {rollbackOf}</Link>
              ),
              Hosts: rollout.selector || 'Every host',
              Pace: <Prose text={describePace(rollout.pace)} />,
              By: rollout.actor,
              Started: <Time at={rollout.createdAt} />,
              Ended: finishedAt && <Time at={finishedAt} />,
            }}
          />
        </Card>
      </Section>
    </>
  );
}

export function RolloutPage(): ReactNode {
  const { id = '' } = useParams();
  const query = useApi('GET /v1/rollouts/{id}', { params: { id } }, { on: ['rollout'] });
  const { data: rollout } = query;
  return (
    <Page
      title={rollout ? describeRollout(rollout) : `Rollout ${id}`}
      parent={{ href: '/rollouts', label: 'Rollouts' }}
      status={
        rollout && <Status tone={ROLLOUT_TONES[rollout.state]}>{capitalised(rollout.state)}</Status>
      }
      actions={rollout && <RolloutActions rollout={rollout} />}
    >
      <Loaded query={query}>{(loaded) => <Content rollout={loaded} />}</Loaded>
    </Page>
  );
}
