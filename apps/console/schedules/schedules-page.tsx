import { CalendarClock, Plus } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { Link } from 'wouter';
import type { ScheduleView } from '#api/schedules';
import { useApiList } from '#console/api/index.ts';
import {
  Button,
  capitalised,
  type Column,
  Empty,
  Loaded,
  Page,
  Status,
  Table,
  Time,
} from '#console/ui/index.ts';
import { NewScheduleDialog, useSchedulable } from './new-schedule-dialog.tsx';
import { describeAction, describeTiming, FIRING_TONES, nameOf, SCHEDULE_TONES } from './words.ts';

const COLUMNS: Column<ScheduleView>[] = [
  {
    header: 'Schedule',
    cell: (row) => (
      <>
        <Link href={`/schedules/${row.id}`}>{nameOf(row)}</Link>
        <small className="truncate">{describeAction(row.action)}</small>
      </>
    ),
  },
  {
    header: 'When',
    width: '20%',
    secondary: true,
    cell: (row) => (
      <>
        <span className={row.cron && 'mono'}>{describeTiming(row)}</span>
        <small className="truncate">{row.timeZone}</small>
      </>
    ),
  },
  {
    header: 'State',
    width: '96px',
    cell: ({ state }) => <Status tone={SCHEDULE_TONES[state]}>{capitalised(state)}</Status>,
  },
  {
    header: 'Last run',
    width: '128px',
    secondary: true,
    cell: ({ lastFiring: last }) =>
      last ? (
        <>
          <Status tone={FIRING_TONES[last.state]}>{capitalised(last.state)}</Status>
          <small className="truncate">
            <Time at={last.startedAt} />
          </small>
        </>
      ) : (
        <span className="muted">Never</span>
      ),
  },
  {
    header: 'Next',
    width: '96px',
    align: 'right',
    secondary: true,
    cell: ({ nextAt }) => <Time at={nextAt} />,
  },
];

export function SchedulesPage(): ReactNode {
  const schedules = useApiList('GET /v1/schedules', 'schedules', {}, { on: ['schedule'] });
  const [isAdding, setIsAdding] = useState(false);
  const needs = useSchedulable().length > 0 ? undefined : 'sessions:write';
  return (
    <Page
      title="Schedules"
      description="Work that Drover starts by itself, with the rights of the token that scheduled it."
      actions={
        <Button variant="primary" icon={Plus} needs={needs} onClick={() => setIsAdding(true)}>
          New schedule
        </Button>
      }
    >
      <Loaded query={schedules}>
        {(rows) => (
          <Table
            label="Schedules"
            columns={COLUMNS}
            rows={rows}
            rowKey={({ id }) => id}
            href={({ id }) => `/schedules/${id}`}
            empty={
              <Empty icon={CalendarClock} title="No schedules">
                Run a prompt every night, or roll a release out at a quiet hour.
              </Empty>
            }
          />
        )}
      </Loaded>
      {isAdding && <NewScheduleDialog onClose={() => setIsAdding(false)} />}
    </Page>
  );
}
