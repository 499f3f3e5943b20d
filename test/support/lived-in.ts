import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, vi } from 'vitest';
import { freePort } from '#embedded/ports';
import { tablesHolding } from '#store/tables';
import type { TestFleet } from './fleet.ts';
import { rollOut } from './rollouts.ts';
import { schedulesOf } from './schedules.ts';
import { query } from './shared-postgres.ts';

export { query };

/** The settings that `liveIn` needs. */
export const LIVABLE = { DROVER_WEBHOOK_ALLOW: 'loopback' };
const EMPTY_AT_REST = ['session_changes'];
export const API_KEY = 'a-made-up-api-key';

/** A write with an `Idempotency-Key`, which may be sent again to see that it is still known. */
export async function createReaderOnce({ url, token }: { url: string; token: string }) {
  const response = await fetch(`${url}/v1/tokens`, {
    method: 'POST',
    headers: {
      authorization: `Bearer ${token}`,
      'content-type': 'application/json',
      'idempotency-key': 'the-reader',
    },
    body: JSON.stringify({ name: 'reader', scopes: ['read'] }),
  });
  const body: any = await response.json();
  expect(response.ok, JSON.stringify(body)).toBe(true);
  return body;
}

/** A database beside the fleet's own. Returns its URL. */
export async function createDatabase(fleet: TestFleet, name: string) {
  const url = new URL(fleet.postgres.url);
  url.pathname += `_${name}`;
  await query(fleet.postgres.url, `create database ${url.pathname.slice(1)}`);
  return url.href;
}

/** Leaves the webhook paused, because its receiver is gone. */
async function deliverOnce({ api }: TestFleet) {
  const receiver = createServer((_request, response) => response.end()).listen(0, '127.0.0.1');
  await once(receiver, 'listening');
  try {
    const url = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}/`;
    const { id } = await api.post('/v1/webhooks', { url, types: ['release.removed'] });
    expect(await api.post(`/v1/webhooks/${id}/ping`)).toMatchObject({ state: 'delivered' });
    await api.ok('PATCH', `/v1/webhooks/${id}`, { paused: true });
  } finally {
    receiver.close().closeAllConnections();
  }
}

/**
 * Uses the fleet until every table that is backed up has a row, and every sealed column a value.
 * Whoever adds a table or a sealed column adds its use here.
 */
export async function liveIn(fleet: TestFleet) {
  const { api } = fleet;
  const labels = { env: 'prod' };
  const host = await fleet.attachHost('alpha', { labels, mutationId: 'add-alpha' });
  await api.ok('PUT', '/v1/credentials/anthropic', { value: 'a-key-that-is-replaced' });
  await api.ok('PUT', '/v1/credentials/anthropic', { value: API_KEY });
  // There is no text to scrub yet, and a later pass would change this row.
  await fleet.sql('update installation set scrub_due_at = null');
  await api.post('/v1/credential-pushes', {});
  const reader = await createReaderOnce(api);
  await deliverOnce(fleet);
  const [{ version: release }] = (await api.get('/v1/releases')).releases;
  await rollOut(api, 'prod', { release, selector: 'env=prod' });
  await api.get('/v1/drift?refresh=true');

  const privateKey = await readFile(host.keyPath, 'utf8');
  const jumps = [{ address: 'jump.invalid', user: 'hop', privateKey }];
  await api.post('/v1/hosts', { name: 'behind', address: 'behind.invalid', user: 'ci', jumps });
  await api.post('/v1/hosts/behind/cordon', { reason: 'not built yet' });
  const schedules = schedulesOf(fleet);
  const schedule = await schedules.create({ push: { selector: 'env=none' } });
  await api.post(`/v1/schedules/${schedule.id}/run`);
  await schedules.reaches(schedule, 'failed');
  await fleet.addHost('gone', { address: `127.0.0.1:${await freePort()}` });
  await api.ok('DELETE', '/v1/hosts/gone?uninstall=true');
  // A former machine's remnant keeps login keys like these, which would take two more machines.
  await fleet.sql(`update remnants set sealed_key = hosts.sealed_key, jumps = jsonb_build_array(
    jsonb_build_object('address', 'jump.invalid', 'sealedKey', translate(encode(hosts.sealed_key, 'base64'), E'\\n', '')))
    from hosts where hosts.name = remnants.host and hosts.name = 'gone'`);

  const rpc = await fleet.rpc();
  const thread = await rpc.startSession(host, { cwd: '/' });
  await rpc.startTurn(thread, 'echo "tab\t\\ \'é\' ✓"');

  const ref = thread.evener.ref;
  await rpc.call('evener/session-pin/assign', { sessionRef: ref, sectionName: 'Kept' });
  await rpc.call('evener/favorite/set', { kind: 'project', id: thread.projectId, favorited: true });
  await api.post(`/v1/sessions/${ref}/shares`, {});
  const keybindings = {
    expectedRevision: 0,
    config: { version: 1, rules: [{ action: 'palette.open', chord: 'Control+K' }] },
  };
  await rpc.call('evener/settings/keybindings/patch', keybindings);
  // A shell session never asks for anything.
  await fleet.sql(`insert into inbox_items values ('gone', 'asked', 'key', 1, '{"kind":"error"}')`);

  // Nor does it spend anything.
  await fleet.sql(`insert into usage_turns values (gen_random_uuid(), gen_random_uuid(), now());
    insert into usage_days values (now(), 'gone', gen_random_uuid(), '/app', 'small', 'USD', '{}', 1, 2, 3, 0, 5, 0.25);
    insert into usage_open_turns values (gen_random_uuid(), now(), 'gone', gen_random_uuid(), '/app', 'small', 'USD', '{}', 2, 3, 0, 5, 0.25)`);
  // Set after the spending, so that its row does not change at a later check.
  await api.ok('PUT', '/v1/budgets/all', { period: 'month', limit: 10, unit: 'USD' });

  const emptyTables = async () => {
    const empty = [];
    for (const table of tablesHolding('state', 'bookkeeping')) {
      if (EMPTY_AT_REST.includes(table)) continue;
      if ((await fleet.sql(`select from ${table} limit 1`)).length === 0) empty.push(table);
    }
    return empty;
  };
  const allUsed = async () => expect(await emptyTables(), 'use these tables in liveIn').toEqual([]);
  await vi.waitFor(allUsed, 20_000);
  return { host, thread, reader };
}
