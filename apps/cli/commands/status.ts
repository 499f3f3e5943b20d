import type { Command } from 'commander';
import type { FleetStatus } from '#api/hosts';
import { Rest } from '#cli/client/rest';
import { type Cell, Output } from '#cli/terminal/output';
import { addCommand, examples, type JsonOption } from './options.ts';

function fleetFields(fleet: FleetStatus): Record<string, Cell> {
  const states = Object.entries(fleet.hosts).map(([state, amount]) => `${amount} ${state}`);
  return {
    Hosts: states.join(', ') || 'none',
    'Target release': fleet.targetRelease ?? 'none',
    'Unfinished operations': fleet.unfinishedOperations,
    'Open remnants': fleet.openRemnants,
  };
}

async function status(options: JsonOption) {
  const rest = await Rest.connect();
  const token = await rest.request('GET /v1/tokens/{id}', { params: { id: 'self' } });
  const mayRead = token.scopes.includes('read') || token.scopes.includes('admin');
  const [health, fleet] = await Promise.all([
    rest.request('GET /readyz', { acceptedStatus: 503 }),
    mayRead ? rest.request('GET /v1/status') : undefined,
  ]);
  const { url, source } = rest.target;
  new Output(options).details(
    { url, source, health, token, fleet },
    {
      Server: url,
      'Found by': source,
      Health: health.jobs === 'ok' ? health.status : `${health.status}: jobs are ${health.jobs}`,
      Token: token.name,
      Scopes: token.scopes.join(','),
      Selector: token.selector || undefined,
      Expires: token.expiresAt,
      ...(fleet && fleetFields(fleet)),
    },
  );
  if (health.status !== 'ready') process.exitCode = 1;
}

export function addStatusCommand(program: Command): void {
  addCommand(program, 'status', 'show the server, your token and the fleet; exit 1 if degraded')
    .addHelpText('after', examples('drover status', 'drover status --json | jq .fleet.hosts'))
    .action(status);
}
