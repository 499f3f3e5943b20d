import type { Command } from 'commander';
import { formatSelector, parseLabels } from '#api/labels';
import { readHost } from '#cli/client/hosts';
import { Rest } from '#cli/client/rest';
import { Output } from '#cli/terminal/output';
import { addCommand, examples, type JsonOption, repeated } from './options.ts';

async function label(name: string, pairs: string[], options: JsonOption & { remove?: string[] }) {
  const removed = (options.remove ?? []).map((key): [string, null] => [key, null]);
  const labels = { ...Object.fromEntries(removed), ...parseLabels(pairs.join(',')) };
  const rest = await Rest.connect();
  const host =
    Object.keys(labels).length === 0
      ? await readHost(rest, name)
      : await rest.request('PATCH /v1/hosts/{name}/labels', { params: { name }, body: { labels } });
  new Output(options).result(host, formatSelector(host.labels) || undefined);
}

export function addHostLabelCommand(host: Command): void {
  addCommand(host, 'label <name> [key=value...]', "show, set or remove a host's labels")
    .option('--remove <key>', 'remove this label; may be repeated', repeated)
    .addHelpText(
      'after',
      examples(
        'drover host label build-1 env=prod team=ml',
        'drover host label build-1 --remove team',
      ),
    )
    .action(label);
}
