import './usage.css';
import { ChartColumn, Download } from 'lucide-react';
import type { ReactNode } from 'react';
import type { UsageRow, UsageTotal } from '#api/usage';
import { describeTokenGaps } from '#api/usage-gaps';
import { pathOf } from '#console/api/index.ts';
import {
  type Column,
  Empty,
  Loaded,
  Page,
  plural,
  Section,
  Segmented,
  Table,
  Toolbar,
  useUrlState,
} from '#console/ui/index.ts';
import { amountOf, formatCosts, formatTokens, TOKENS } from './amounts.ts';
import { Budgets } from './budgets.tsx';
import { Chart, Swatch } from './chart.tsx';
import { type Group, GROUPS, type Usage, useUsage } from './use-usage.ts';

const RANGES = ['7', '30', '90'].map((value) => ({ value, label: `${value} days` }));
const GROUP_OPTIONS = Object.entries(GROUPS).map(([value, label]) => ({ value, label }));

function Totals({ total }: { total: UsageTotal }): ReactNode {
  const { turns, turnsWithoutCost } = total;
  const tokens = (count: number): string => formatTokens(total, count);
  const figures = [
    [
      'Cost',
      formatCosts(total),
      turnsWithoutCost > 0
        ? `${plural(turnsWithoutCost, 'turn')} reported none`
        : "The agents' estimate",
    ],
    [
      'Tokens',
      formatTokens(total),
      `${tokens(total.inputTokens)} in · ${tokens(total.outputTokens)} out`,
    ],
    [
      'Read from cache',
      tokens(total.cacheReadTokens),
      `Written: ${tokens(total.cacheWriteTokens)}`,
    ],
    ['Turns', turns.toLocaleString('en'), describeTokenGaps(total) || 'That reported usage'],
  ];
  return (
    <dl className="totals">
      {figures.map(([name, value, note]) => (
        <div key={name} className="card">
          <dt className="muted">{name}</dt>
          <dd>
            <strong>{value}</strong>
            <small>{note}</small>
          </dd>
        </div>
      ))}
    </dl>
  );
}

function Breakdown({ usage: { group, unit, rows, total, series } }: { usage: Usage }): ReactNode {
  const colourOf = (row: UsageRow): number | 'other' =>
    series.find(({ name }) => name === row[group])?.colour ?? 'other';
  const percentOf = (row: UsageRow): number =>
    (100 * amountOf(row, unit)) / (amountOf(total, unit) || 1);
  const columns: Column<UsageRow>[] = [
    {
      header: GROUPS[group],
      cell: (row) => (
        <>
          <Swatch colour={colourOf(row)} /> {row[group] || <span className="muted">Unknown</span>}
        </>
      ),
    },
    {
      header: 'Share',
      secondary: true,
      width: '26%',
      cell: (row) => (
        <div className="portion">
          <div className="gauge">
            <div data-colour={colourOf(row)} style={{ width: `${percentOf(row)}%` }} />
          </div>
          <small>{amountOf(row, unit) > 0 ? `${Math.round(percentOf(row))}%` : '–'}</small>
        </div>
      ),
    },
    {
      header: 'Turns',
      secondary: true,
      align: 'right',
      width: '90px',
      cell: ({ turns }) => turns.toLocaleString('en'),
    },
    {
      header: 'Tokens',
      align: 'right',
      width: '100px',
      cell: (row) => formatTokens(row),
    },
    { header: 'Cost', align: 'right', width: '110px', cell: formatCosts },
  ];
  return (
    <Section title={`By ${group}`}>
      <Table
        label={`Usage by ${group}`}
        columns={columns}
        rows={rows}
        rowKey={(row) => row[group] ?? ''}
      />
    </Section>
  );
}

export function UsagePage(): ReactNode {
  const [givenDays, setDays] = useUrlState('days', '30');
  const [givenGroup, setGroup] = useUrlState('by', 'host');
  const [unit, setUnit] = useUrlState('unit', TOKENS);
  const days = RANGES.some(({ value }) => value === givenDays) ? givenDays : '30';
  const group = Object.hasOwn(GROUPS, givenGroup) ? (givenGroup as Group) : 'host';
  const query = useUsage(Number(days), group, unit);
  const usage = query.data;
  const currencies = Object.keys(usage?.total.cost ?? {}).map((value) => ({ value, label: value }));
  const csv = pathOf('GET /v1/usage', {
    query: { format: 'csv', groupBy: `day,${group}`, from: usage?.days[0] },
  });
  return (
    <Page
      title="Usage"
      description="What finished turns reported, by day in UTC."
      actions={
        <a className="button" href={csv} download>
          <Download />
          Export CSV
        </a>
      }
    >
      <Toolbar>
        <Segmented label="Range" value={days} options={RANGES} onChange={setDays} />
        <Segmented label="Split by" value={group} options={GROUP_OPTIONS} onChange={setGroup} />
        {usage && currencies.length > 0 && (
          <Segmented
            label="Unit"
            value={usage.unit}
            options={[{ value: TOKENS, label: 'Tokens' }, ...currencies]}
            onChange={setUnit}
          />
        )}
      </Toolbar>
      <Loaded query={query}>
        {(loaded) =>
          loaded.rows.length === 0 ? (
            <Empty icon={ChartColumn} title={`No usage in the last ${days} days`}>
              Agents&apos; turns are counted here. Shell commands are not.
            </Empty>
          ) : (
            <>
              <Totals total={loaded.total} />
              <Chart usage={loaded} />
            </>
          )
        }
      </Loaded>
      <Budgets />
      {usage && usage.rows.length > 0 && <Breakdown usage={usage} />}
    </Page>
  );
}
