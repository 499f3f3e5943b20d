import { Pause, Play, Trash2, UserCheck, Zap } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { Link, useParams } from 'wouter';
import { navigate } from 'wouter/use-browser-location';
import type { FiringView, ScheduleView } from '#api/schedules';
import { api, useAction, useApi, useApiPages, useCaller } from '#console/api/index.ts';
import {
  Badge,
  Button,
  capitalised,
  Card,
  type Column,
  Empty,
  Facts,
  formatDuration,
  FormDialog,
  Loaded,
  LoadMore,
  Menu,
  Notice,
  Page,
  Prose,
  Section,
  Status,
  Table,
  Time,
} from '#console/ui/index.ts';
import {
  describeAction,
  describeTiming,
  FIRING_TONES,
  nameOf,
  needOf,
  SCHEDULE_TONES,
} from './words.ts';

const FIRINGS_A_PAGE = 30;
const LIVE = { on: ['schedule'] };

const COLUMNS: Column<FiringView>[] = [
  {
    header: 'State',
    width: '112px',
    cell: ({ state }) => <Status tone={FIRING_TONES[state]}>{capitalised(state)}</Status>,
  },
  {
    header: 'Details',
    cell: ({ manual, message, session, rolloutId }) => (
      <span className="detail-links">
        {manual && <Badge>By hand</Badge>}
        {message && (
          <span>
            <Prose text={message} />
          </span>
        )}
        {session && <Link href={`/sessions/${encodeURIComponent(session)}`}>Session</Link>}
        {rolloutId && <Link href={`/rollouts/${rolloutId}`}>Rollout</Link>}
      </span>
    ),
  },
  { header: 'Due', width: '96px', align: 'right', cell: ({ dueAt }) => <Time at={dueAt} /> },
];

function Actions({ schedule }: { schedule: ScheduleView }): ReactNode {
  const params = { id: schedule.id };
  const needs = needOf(schedule.kind);
  const isPaused = schedule.state === 'paused';
  const isOwn = useCaller()?.id === schedule.ownerId;
  const [asked, setAsked] = useState<'run' | 'delete'>();
  const onClose = (): void => setAsked(undefined);
  const toggle = useAction(() =>
    api(`POST /v1/schedules/{id}/${isPaused ? 'resume' : 'pause'}`, { params }),
  );
  const takeOver = useAction(() => api('POST /v1/schedules/{id}/take-over', { params }), {
    done: "It now runs with this token's rights.",
  });
  const remove = async (): Promise<void> => {
    await api('DELETE /v1/schedules/{id}', { params });
    navigate('/schedules');
  };
  return (
    <>
      {schedule.state !== 'done' && (
        <Button
          icon={isPaused ? Play : Pause}
          needs={needs}
          busy={toggle.isPending}
          onClick={() => toggle.mutate()}
        >
          {isPaused ? 'Resume' : 'Pause'}
        </Button>
      )}
      <Button icon={Zap} needs={needs} onClick={() => setAsked('run')}>
        Run now
      </Button>
      <Menu
        label="More actions"
        items={[
          !isOwn && {
            label: 'Take over',
            icon: UserCheck,
            needs: 'admin fleet',
            onSelect: takeOver.mutate,
          },
          {
            label: 'Delete',
            icon: Trash2,
            danger: true,
            needs,
            onSelect: () => setAsked('delete'),
          },
        ]}
      />
      {asked === 'run' && (
        <FormDialog
          title={`Run ${nameOf(schedule)} now?`}
          submit="Run now"
          onSubmit={() => api('POST /v1/schedules/{id}/run', { params })}
          onClose={onClose}
        >
          <p className="lines">{describeAction(schedule.action)}</p>
          {(schedule.kind === 'rollout' || schedule.kind === 'restart') && (
            <p>It starts at once, with no plan to confirm.</p>
          )}
        </FormDialog>
      )}
      {asked === 'delete' && (
        <FormDialog
          title={`Delete ${nameOf(schedule)}?`}
          submit="Delete schedule"
          danger
          onSubmit={remove}
          onClose={onClose}
        >
          <p>It never fires again, and its history goes with it. What it has started stays.</p>
        </FormDialog>
      )}
    </>
  );
}

function Content({ schedule }: { schedule: ScheduleView }): ReactNode {
  const { id, action, pausedBecause, nextAt } = schedule;
  const firings = useApiPages(
    'GET /v1/schedules/{id}/firings',
    { params: { id }, query: { limit: FIRINGS_A_PAGE } },
    LIVE,
  );
  return (
    <>
      {pausedBecause && (
        <Notice tone="warning">
          <Prose text={pausedBecause} />
        </Notice>
      )}
      <Card>
        <Facts
          facts={{
            Action: <span className="lines">{describeAction(action)}</span>,
            Directory: action.prompt?.cwd,
            Harness: action.prompt?.harness,
            When: `${describeTiming(schedule)} (${schedule.timeZone})`,
            Next: nextAt && <Time at={nextAt} />,
            'May be late by': formatDuration(schedule.graceSec),
            'Runs as': schedule.owner,
          }}
        />
      </Card>
      <Section title="Runs">
        <Loaded query={firings}>
          {({ pages }) => (
            <Table
              label="Runs"
              columns={COLUMNS}
              rows={pages.flatMap((page) => page.firings)}
              rowKey={(firing) => firing.id}
              empty={<Empty title="It has not run yet." />}
            />
          )}
        </Loaded>
        <LoadMore query={firings} />
      </Section>
    </>
  );
}

export function SchedulePage(): ReactNode {
  const { id = '' } = useParams();
  const query = useApi('GET /v1/schedules/{id}', { params: { id } }, LIVE);
  const { data: schedule } = query;
  return (
    <Page
      title={schedule ? nameOf(schedule) : 'Schedule'}
      parent={{ href: '/schedules', label: 'Schedules' }}
      status={
        schedule && (
          <Status tone={SCHEDULE_TONES[schedule.state]}>{capitalised(schedule.state)}</Status>
        )
      }
      actions={schedule && <Actions schedule={schedule} />}
    >
      <Loaded query={query}>{(loaded) => <Content schedule={loaded} />}</Loaded>
    </Page>
  );
}
