// A fleet with a given number of sessions, of which only one host's are behind a real connection.
import { setTimeout as sleep } from 'node:timers/promises';
import { openDatabase } from '#store/database';
import type { Rpc } from '#test/support/clients';
import { TestFleet } from '#test/support/fleet';
import { ScriptedHub, threadOf } from '#test/support/scripted-hub';
import { seedSearch } from './search-seed.ts';

/** The most that a host keeps by default. */
export const SESSIONS_PER_HOST = 5000;
export const SHARED_PROJECT = 'shared-1';
export const CHANGING_REF = 'real:changing';
const SEED_DEADLINE_MS = 30 * 60_000;

/** Online by a watcher that exists only as its row, and detached so that nothing dials them. */
const ADD_HOSTS = `
  with watcher as (insert into replicas (id, name, watches, expires_at, silent_at)
    values (gen_random_uuid(), 'pretended', false, now() + '1 day', now() + '1 day') returning id)
  insert into hosts select (jsonb_populate_record(hosts, jsonb_build_object(
    'name', 'host-' || n, 'incarnation_id', gen_random_uuid(), 'intent', 'detached',
    'online', true, 'watcher_id', watcher.id))).*
  from hosts, watcher, generate_series(1, $1::int) n`;

/** 1% are live. They span 30 days, in ten projects that all hosts share and ten of each host's own. */
const ADD_SESSIONS = `
  insert into sessions (host, id, incarnation_id, thread, status, live, subagent, created_sec,
    updated_sec, title, search, seen_at)
  select name, id, incarnation_id, jsonb_build_object(
      'id', id, 'sessionId', id, 'source', 'local', 'name', title, 'preview', repeat(title, 4),
      'createdAt', at - 600, 'updatedAt', at, 'status', jsonb_build_object('type', status),
      'cwd', '/src/' || project, 'projectPath', '/src/' || project, 'projectId', project,
      'modelProvider', 'a-model', 'evener', jsonb_build_object('ref', 'local:' || id, 'turnCount', 3)),
    status, n <= 50, false, at - 600, at, title, lower(id || ' ' || title), now()
  from hosts, generate_series(1, ${SESSIONS_PER_HOST}) n, lateral (select
    md5(name || n) as id, 'Task ' || n || ' on ' || name as title,
    extract(epoch from now())::bigint - 60 - (n - 1) * 518 - abs(hashtext(name || n) % 518) as at,
    case when n <= 10 then 'active' when n <= 50 then 'idle' else 'closed' end as status,
    case when n % 20 < 10 then 'shared' else name end || '-' || n % 20 as project) made
  where name = $1`;

export class SessionFleet {
  readonly fleet = new TestFleet({ release: null });
  /** On another replica than the host's watcher. */
  client!: Rpc;
  /** How long navigation took to work through every session, as after an upgrade. */
  backlogSeconds = 0;
  #hub!: ScriptedHub;
  #status = 'idle';
  #onAttention: (params: unknown) => void = () => {};

  constructor(readonly size: number) {}

  async start(): Promise<void> {
    const { fleet } = this;
    await fleet.start();
    const hub = (this.#hub = await ScriptedHub.attach(fleet, 'real'));
    hub.on('thread/list', () => ({ data: [this.#thread()] }));
    hub.on('thread/read', (request) => hub.read(request, this.#thread()));
    await fleet.live[0]!.stop();

    const hosts = this.size / SESSIONS_PER_HOST;
    await fleet.sql(ADD_HOSTS, [hosts]);
    for (let n = 1; n <= hosts; n++) await fleet.sql(ADD_SESSIONS, [`host-${n}`]);
    await fleet.sql('analyze');
    const relay = await fleet.startReplica({}, 'relay');
    const start = performance.now();
    while ((await fleet.sql('select max(serial) from session_changes'))[0].max !== null) {
      if (
        performance.now() - start > SEED_DEADLINE_MS ||
        fleet.replicas.some(({ errors }) => errors.length > 0)
      )
        throw new Error('navigation did not catch up');
      await sleep(200);
    }
    this.backlogSeconds = (performance.now() - start) / 1000;

    const db = openDatabase(fleet.postgres.url, { queryTimeoutMs: SEED_DEADLINE_MS });
    await seedSearch(db).finally(() => db.destroy());
    await fleet.sql('vacuum analyze');
    await fleet.sql('checkpoint');
    await fleet.startReplica({}, 'worker');
    await fleet.rest(relay).post('/v1/hosts/real/attach');
    this.client = await fleet.rpc(relay);
    this.client.client.onNotification((method, params) => {
      if (method === 'evener/attention/changed') this.#onAttention(params);
    });
  }

  nextAttention(): Promise<any> {
    return new Promise((resolve) => (this.#onAttention = resolve));
  }

  /** The host says that its session has begun or ended a turn. Returns the level to expect. */
  changeStatus(): string {
    this.#status = this.#status === 'idle' ? 'active' : 'idle';
    const params = { ref: 'local:changing' };
    this.#hub.tellWatcher(JSON.stringify({ method: 'thread/status/changed', params }));
    return this.#status === 'idle' ? 'idle' : 'working';
  }

  #thread() {
    return threadOf('local:changing', {
      status: { type: this.#status },
      updatedAt: Math.floor(Date.now() / 1000),
      projectId: SHARED_PROJECT,
      projectPath: `/src/${SHARED_PROJECT}`,
    });
  }
}
