import { Layers, Plus } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import type { RolloutSummary } from '#api/rollouts';
import { useApiPages } from '#console/api/index.ts';
import {
  capitalised,
  type Column,
  Empty,
  LinkButton,
  Loaded,
  LoadMore,
  Page,
  Status,
  Table,
  Time,
} from '#console/ui/index.ts';
import { HOST_LOOKS } from './host-grid.tsx';
import { describeProgress, describeRollout, ROLLOUT_TONES, takenCounts } from './words.ts';

const STATE_ORDER = Object.keys(HOST_LOOKS);

function Progress({ rollout }: { rollout: RolloutSummary }): ReactNode {
  const parts = takenCounts(rollout).sort(
    ([a], [b]) => STATE_ORDER.indexOf(a) - STATE_ORDER.indexOf(b),
  );
  return (
    <>
      <small>{describeProgress(rollout)}</small>
      <div className="parts" aria-hidden>
        {parts.map(([state, count]) => (
          <span key={state} data-tone={HOST_LOOKS[state].tone} style={{ flexGrow: count }} />
        ))}
      </div>
    </>
  );
}

const COLUMNS: Column<RolloutSummary>[] = [
  {
    header: 'Rollout',
    cell: (row) => (
      <>
        <Link href={`/rollouts/${row.id}`}>{describeRollout(row)}</Link>
        <small className="truncate">
          #{row.id} · {row.selector || 'every host'}
        </small>
      </>
    ),
  },
  {
    header: 'State',
    width: 'max(15%, 100px)',
    cell: ({ state }) => <Status tone={ROLLOUT_TONES[state]}>{capitalised(state)}</Status>,
  },
  { header: 'Progress', width: '30%', cell: (row) => <Progress rollout={row} /> },
  { header: 'By', width: '14%', secondary: true, cell: ({ actor }) => actor },
  {
    header: 'Started',
    width: '96px',
    align: 'right',
    secondary: true,
    cell: (row) => <Time at={row.createdAt} />,
  },
];

export function RolloutsPage(): ReactNode {
  const rollouts = useApiPages('GET /v1/rollouts', {}, { on: ['rollout'] });
  return (
    <Page
      title="Rollouts"
      description="A release goes to canaries first, then to the other hosts batch by batch."
      actions={
        <LinkButton href="/rollouts/new" variant="primary" icon={Plus} needs="hosts:operate">
          New rollout
        </LinkButton>
      }
    >
      <Loaded query={rollouts}>
        {({ pages }) => (
          <Table
            label="Rollouts"
            columns={COLUMNS}
            rows={pages.flatMap((page) => page.rollouts)}
            rowKey={({ id }) => id}
            href={({ id }) => `/rollouts/${id}`}
            empty={
              <Empty icon={Layers} title="No rollouts">
                A new one shows its plan before it changes any host.
              </Empty>
            }
          />
        )}
      </Loaded>
      <LoadMore query={rollouts} />
    </Page>
  );
}
