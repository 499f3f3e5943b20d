import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { Badge, type Column, Labels, Table } from '#console/ui/index.ts';
import { faultOf, hostPath, type HostRow, isDrifted } from './host-rows.ts';
import { describeDifference, HostStatus } from './host-status.tsx';

const NONE = <span className="muted">–</span>;

function Name({ row }: { row: HostRow }): ReactNode {
  const detail = faultOf(row)?.replace(`${row.name} is `, '') ?? row.address;
  return (
    <>
      <span className="host-name">
        <Link href={hostPath(row.name)} className="truncate">
          {row.name}
        </Link>
        {row.isDefault && <Badge title="Takes the calls that name no host">Default</Badge>}
      </span>
      <small className="truncate" title={detail}>
        {detail}
      </small>
    </>
  );
}

function Release({ row }: { row: HostRow }): ReactNode {
  return (
    <span className="host-name">
      {row.hubVersion ? <span className="truncate">{row.hubVersion}</span> : NONE}
      {isDrifted(row) && (
        <Badge tone="warning" title={row.drift?.differences.map(describeDifference).join(' ')}>
          Drift
        </Badge>
      )}
    </span>
  );
}

function Sessions({ row: { sessions } }: { row: HostRow }): ReactNode {
  if (!sessions || sessions.live + sessions.needsYou === 0) return NONE;
  const { live, working, needsYou } = sessions;
  return (
    <span className="host-status">
      {live} live
      {needsYou > 0 && <Badge tone="warning">{needsYou} waiting</Badge>}
      {working > 0 && <Badge tone="accent">{working} working</Badge>}
    </span>
  );
}

interface FleetTableProps {
  rows: readonly HostRow[];
  empty: ReactNode;
  onPickLabel: (term: string) => void;
}

export function FleetTable({ rows, empty, onPickLabel }: FleetTableProps): ReactNode {
  const columns: Column<HostRow>[] = [
    { header: 'Host', cell: (row) => <Name row={row} /> },
    { header: 'State', width: 'var(--state-column)', cell: (row) => <HostStatus host={row} /> },
    { header: 'Release', width: 'var(--release-column)', cell: (row) => <Release row={row} /> },
    {
      header: 'Labels',
      width: '24%',
      secondary: true,
      cell: ({ labels }) => <Labels labels={labels} onPick={onPickLabel} />,
    },
    { header: 'Sessions', width: '17%', secondary: true, cell: (row) => <Sessions row={row} /> },
  ];
  return (
    <div className="fleet-table">
      <Table
        label="Hosts"
        columns={columns}
        rows={rows}
        rowKey={({ name }) => name}
        href={({ name }) => hostPath(name)}
        empty={empty}
      />
    </div>
  );
}
