import { availableParallelism, cpus, loadavg, totalmem } from 'node:os';
import { ROUTE_NAMES, type RouteName } from './stage.ts';

const LABELS = {
  roundTrip: 'Round trip, p50 (µs)',
  cpuPerCall: 'CPU per call (µs)',
  streamRate: 'One client (1,000 frames/s)',
  streamCpu: 'One client, CPU per delivery (µs)',
  fanoutRate: '100 clients (1,000 deliveries/s)',
  fanoutCpu: '100 clients, CPU per delivery (µs)',
  fanoutResident: '100 clients, resident (MiB)',
  idleResident: 'Idle client, resident (KiB)',
  idleHeap: 'Idle client, heap and buffers (KiB)',
};

const HEADINGS: Record<RouteName, string> = {
  direct: 'No relay',
  tunnel: '`ssh -L`',
  forwarder: 'Forwarder',
  drover: 'Drover',
};

type Metric = keyof typeof LABELS;
export type Figures = Partial<Record<Metric, number>>;
/** Each route's figures, one to a round. */
export type Rounds = Record<RouteName, Figures[]>;

interface Target {
  metric: Metric;
  /** Without one, the limit is in the metric's own unit. */
  against?: RouteName;
  bound: 'at most' | 'at least' | 'under';
  limit: number;
}

const TARGETS: Target[] = [
  { metric: 'roundTrip', against: 'tunnel', bound: 'at most', limit: 1.5 },
  { metric: 'streamRate', against: 'tunnel', bound: 'at least', limit: 0.5 },
  { metric: 'fanoutRate', against: 'tunnel', bound: 'at least', limit: 1.5 },
  { metric: 'idleResident', bound: 'under', limit: 20 },
  { metric: 'idleHeap', bound: 'under', limit: 20 },
];

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? NaN) + (sorted[Math.ceil(middle)] ?? NaN)) / 2;
}

export function formatNumber(value: number): string {
  return value.toLocaleString('en-US', { maximumSignificantDigits: 3 });
}

export function summarize(values: number[]): string {
  if (values.length === 0) return '';
  const range = [Math.min(...values), Math.max(...values)].map(formatNumber).join(' to ');
  return `${formatNumber(median(values))} (${range})`;
}

/** Call it before the run, for the load. */
export function describeMachine(): string {
  const [load = 0] = loadavg();
  const gib = Math.round(totalmem() / 2 ** 30);
  const hardware = `${availableParallelism()} cores of ${cpus()[0]?.model}, ${gib} GiB`;
  return `${hardware}, Node ${process.version}. Load before the run: ${load.toFixed(1)}.`;
}

export function table(headings: string[], rows: string[][]): string {
  return [headings, headings.map(() => '---'), ...rows]
    .map((cells) => `| ${cells.join(' | ')} |`)
    .join('\n');
}

type SizeRow = [label: string, values: (number | undefined)[], under?: number];

/** A column for each size. A target is met only if it is met at every size. */
export function sizeTable(sizes: string[], rows: SizeRow[]): string {
  const cells = rows.map(([label, values, under]) => [
    label,
    ...values.map((value) => (value === undefined ? '' : formatNumber(value))),
    ...(under === undefined
      ? ['', '']
      : [`under ${under}`, values.every((value = 0) => value < under) ? 'yes' : 'no']),
  ]);
  return table(['Measure', ...sizes, 'Target', 'Met'], cells);
}

/** Two Markdown tables: every figure, then Drover against each target. */
export function report(rounds: Rounds): string {
  const valuesOf = (route: RouteName, metric: Metric): number[] =>
    rounds[route].flatMap((figures) => figures[metric] ?? []);
  const wasMeasured = (metric: Metric): boolean => valuesOf('drover', metric).length > 0;

  const figures = (Object.keys(LABELS) as Metric[])
    .filter(wasMeasured)
    .map((metric) => [
      LABELS[metric],
      ...ROUTE_NAMES.map((route) => summarize(valuesOf(route, metric))),
    ]);
  const verdicts = TARGETS.filter(({ metric }) => wasMeasured(metric)).map((target) => {
    const { metric, against, bound, limit } = target;
    // A ratio within one round cancels what else the machine was doing then.
    const values = valuesOf('drover', metric).map((value, round) =>
      against ? value / (valuesOf(against, metric)[round] ?? NaN) : value,
    );
    const result = median(values);
    const isMet = {
      'at most': result <= limit,
      'at least': result >= limit,
      under: result < limit,
    };
    const goal = `${bound} ${limit}${against ? ` × ${HEADINGS[against]}` : ''}`;
    return [LABELS[metric], goal, summarize(values), isMet[bound] ? 'yes' : 'no'];
  });
  return [
    table(['Measure', ...ROUTE_NAMES.map((route) => HEADINGS[route])], figures),
    table(['Measure', 'Target', 'Drover', 'Met'], verdicts),
  ].join('\n\n');
}
