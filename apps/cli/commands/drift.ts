import type { Command } from 'commander';
import type { Difference } from '#api/drift';
import { DroverError } from '#api/error';
import { Rest } from '#cli/client/rest';
import { type Columns, note, Output } from '#cli/terminal/output';
import { count } from '#cli/terminal/text';
import { HOST_WORK } from '#client/client';
import { addCommand, examples, type JsonOption, someLabels } from './options.ts';

const COLUMNS: Columns<Difference & { host: string }> = {
  HOST: (row) => row.host,
  WHAT: ({ kind, provider }) => (provider ? `${kind} ${provider}` : kind),
  EXPECTED: (row) => row.expected,
  ACTUAL: (row) => row.actual,
};

async function drift(options: JsonOption & { selector?: string; cached?: boolean }) {
  const query = { selector: options.selector, refresh: !options.cached };
  const report = await (await Rest.connect()).request('GET /v1/drift', { ...HOST_WORK, query });
  const { hosts, compared, changing } = report;
  // A mistyped label would otherwise look like a fleet without drift.
  if (options.selector !== undefined && compared + changing.length === 0) {
    const message = `No attached host matches ${options.selector}.`;
    throw new DroverError('host_not_found', message, '`drover host list` shows the labels.');
  }
  const rows = hosts.flatMap(({ host, differences }) => differences.map((it) => ({ host, ...it })));
  new Output(options).list(report, rows, COLUMNS, `No drift on ${count(compared, 'host')}.`);
  if (changing.length > 0) note(`Left out while being changed: ${changing.join(', ')}.`);
  const unseen = hosts.filter(({ problem }) => problem);
  for (const { host, problem } of unseen) note(`${host} could not be looked at: ${problem}`);

  const drifted = hosts.filter(({ differences }) => differences.length > 0).length;
  if (drifted > 0) {
    throw new DroverError(
      'conflict',
      `Drift on ${drifted} of ${count(compared, 'host')}.`,
      '`drover rollout start --release VERSION`, `drover host restart` and `drover credential push` repair it.',
    );
  }
  if (unseen.length === 0) return;
  const message = `Whether ${count(unseen.length, 'host')} drifted is not known.`;
  throw new DroverError('host_unreachable', message, 'See `drover host list`.');
}

export function addDriftCommand(program: Command): void {
  addCommand(program, 'drift', 'list hosts that differ from their target, and fail if any do')
    .option('--selector <labels>', 'only hosts with these labels', someLabels)
    .option('--cached', "use Drover's last look at each host")
    .addHelpText('after', examples('drover drift --selector env=prod'))
    .action(drift);
}
