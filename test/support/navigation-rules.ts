// What a client demands of `evener/navigation/read`. It shares no code with Drover's side.
import assert from 'node:assert/strict';

type Rule = (value: any, at: string) => void;

const rule =
  (wanted: string, holds: (value: any) => boolean): Rule =>
  (value, at) =>
    assert(holds(value), `${at} must be ${wanted}, and is ${JSON.stringify(value)?.slice(0, 200)}`);
const isText = (value: unknown): value is string =>
  typeof value === 'string' && !/\p{Surrogate}/u.test(value);
const bytes = (min: number, max: number) =>
  rule(`${min} to ${max} bytes`, (value) => {
    return isText(value) && Buffer.byteLength(value) >= min && Buffer.byteLength(value) <= max;
  });
const text = (max: number, min = 0) =>
  rule(`${min} to ${max} code points`, (value) => {
    return isText(value) && Array.from(value).length >= min && Array.from(value).length <= max;
  });
const from = (min: number) =>
  rule(`an integer from ${min}`, (value) => Number.isSafeInteger(value) && value >= min);
const oneOf = (...allowed: unknown[]) =>
  rule(`one of ${allowed.join(', ')}`, (value) => allowed.includes(value));
const id = bytes(1, 1024);
const count = from(0);
const flag = oneOf(true, false);
const time = rule('an RFC 3339 time', (value) => {
  const form = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/;
  return form.test(value) && !Number.isNaN(Date.parse(value));
});
const anything: Rule = () => {};

const list =
  (item: Rule, max = Infinity): Rule =>
  (value, at) => {
    assert(Array.isArray(value) && value.length <= max, `${at} must be a list of at most ${max}`);
    value.forEach((each, index) => item(each, `${at}[${index}]`));
  };
/** Refuses unknown keys even where a client ignores them, so that a misspelt one shows. */
const object =
  (required: Record<string, Rule>, optional: Record<string, Rule> = {}): Rule =>
  (value, at) => {
    assert(value && typeof value === 'object' && !Array.isArray(value), `${at} must be an object`);
    for (const key of Object.keys(required)) assert(key in value, `${at} lacks ${key}`);
    for (const [key, member] of Object.entries(value)) {
      const check = required[key] ?? optional[key];
      assert(check, `${at} has the unknown key ${key}`);
      check(member, `${at}.${key}`);
    }
  };
const both =
  (...rules: Rule[]): Rule =>
  (value, at) =>
    rules.forEach((each) => each(value, at));
const all = (check: Rule, names: string) =>
  Object.fromEntries(names.split(' ').map((name) => [name, check]));

const catalog = oneOf('projects', 'archived_projects', 'test_runs');
const tier = oneOf('current', 'recent', 'archived');
const states = 'active awaiting idle warning restartRequired errored ended notLoaded'.split(' ');

export const checkSession = both(
  object(
    {
      ...all(id, 'ref host_id session_id kind'),
      state: oneOf(...states),
      title: text(200),
      project: bytes(0, 1024),
      live: flag,
      children: list(anything, 0),
    },
    {
      ...all(flag, 'favorite rename ask_pending approval_pending dormant offline unseen'),
      ...all(time, 'updated_at turn_ended_at seen_through'),
      ...all(text(512), 'branch approval_target running_job_command'),
      ...all(count, 'more_subagents omitted_descendants running_job_count'),
      approval_tool: id,
      last_message: text(200, 1),
      model_name: text(512, 1),
      subagents: object(all(count, 'running failed done')),
      tasks: both(
        object(all(count, 'total done'), {
          ...all(count, 'cancelled current_id'),
          current: text(512),
        }),
        rule('within its total', ({ total, done, cancelled = 0 }) => done + cancelled <= total),
      ),
      question: object({ text: text(200, 1), count: from(1) }, { options: list(text(80, 1), 5) }),
      failure: both(
        object({}, { title: text(80, 1), cause_kind: id, provider: id, status: count }),
        rule('titled or have a cause', (value) => 'title' in value || 'cause_kind' in value),
      ),
    },
  ),
  rule('named by its ref', ({ ref, host_id, session_id }) => {
    return ref === `${host_id}:${session_id}` && /^[\w.~-]+:[\w.~-]+$/.test(ref);
  }),
  rule('not live while offline', ({ live, offline }) => !(live && offline)),
);

const VALUES: Record<string, [Rule, identity: string]> = {
  session: [checkSession, 'ref'],
  pin_section: [object({ id, name: text(512), count }), 'id'],
  project: [
    object(
      { key: id, name: text(512), session_count: count },
      {
        ...all(count, 'rollup_live rollup_attn more_current more_recent more_archived worktrees'),
        ...all(flag, 'default_expanded is_archived favorite'),
        working_dir: bytes(0, 4096),
        rollup_state: text(512),
        sources: list(id, 65),
      },
    ),
    'key',
  ],
};

const counted = object({ count });
const attentionSummary = object(all(count, 'needsYou error working'));
const paged = all(count, 'offset limit remaining');
const sessionPage = { ...paged, truncated: flag };

interface Shape {
  limit?: number;
  slot?: string;
  kind?: string;
  maxBytes?: number;
  metadata: Record<string, Rule>;
  optional?: Record<string, Rule>;
}
const SHAPES: Record<string, Shape> = {
  manifest: {
    slot: 'manifest',
    maxBytes: 256 * 1024,
    metadata: {
      sources: list(object({ id, label: text(512), kind: id, online: flag }), 64),
      attentionSummary,
      sections: object(all(counted, 'live needs_you pin_sections')),
      catalogs: object(all(counted, 'projects archived_projects test_runs')),
    },
  },
  section: { limit: 50, slot: 'sessions', kind: 'session', metadata: sessionPage },
  pin_catalog: { limit: 100, slot: 'pin_sections', kind: 'pin_section', metadata: paged },
  pin_section: { limit: 50, slot: 'sessions', kind: 'session', metadata: sessionPage },
  catalog: { limit: 100, slot: 'projects', kind: 'project', maxBytes: 512 * 1024, metadata: paged },
  project: {
    kind: 'session',
    metadata: {
      ...all(count, 'current_remaining recent_remaining'),
      archived_remaining: oneOf(0),
      key: id,
      truncated: flag,
    },
  },
  project_page: {
    limit: 50,
    slot: 'sessions',
    kind: 'session',
    metadata: { key: id, tier, ...sessionPage },
  },
  location: {
    slot: 'session',
    kind: 'session',
    metadata: { ref: id, top_level_ref: id, top_level: flag },
    optional: { catalog, project_key: id, tier, pin_section_id: id },
  },
};

function scopeOf(request: any, limit: number) {
  const encoded = ['ref', 'sectionId', 'projectKey', 'tier'].map((name) =>
    Buffer.from(request[name] ?? '').toString('base64url'),
  );
  const kind = { section: request.section, catalog: request.catalog }[request.resource as string];
  const hint = !kind && request.catalog ? `/catalog/${request.catalog}` : '';
  const sort = request.sortKey ? `/sort/${request.sortKey}` : '';
  return `nav3/${kind ?? request.resource}/${encoded.join('/')}/${request.offset ?? 0}/${limit}${hint}${sort}`;
}

/** Returns the values in each slot, in order. */
function checkGraph(request: any, scope: string, { entities, containers }: any) {
  const { slot, kind } = SHAPES[request.resource]!;
  const expected = new Map<string, object>();
  if (slot) expected.set(`${scope}/root/${slot}`, { kind: 'resource_root', slot });
  const own = (entityKey: string, name: string) =>
    expected.set(`${entityKey}/${name}`, { kind: 'entity', slot: name, entityKey });

  const unplaced = new Map<string, any>();
  const identities = new Set<string>();
  for (const [index, entity] of entities.entries()) {
    assert(entity.key.startsWith(`${scope}/entity/`), `${entity.key} is outside ${scope}`);
    assert.match(entity.key.slice(scope.length), /^\/entity\/[0-9a-f]{64}$/);
    if (request.resource === 'project' && index === 0) {
      assert.deepEqual([entity.kind, entity.value], ['project', { key: request.projectKey }]);
      for (const name of ['current', 'recent', 'archived']) own(entity.key, name);
      continue;
    }
    assert.equal(entity.kind, kind, 'an entity is of the wrong kind');
    const [check, identity] = VALUES[entity.kind]!;
    check(entity.value, `entities[${index}]`);
    assert(!identities.has(entity.value[identity]), 'an identity repeats');
    assert(!unplaced.has(entity.key), 'a key repeats');
    identities.add(entity.value[identity]);
    unplaced.set(entity.key, entity.value);
    if (entity.kind === 'session') own(entity.key, 'children');
  }

  const slots: Record<string, any[]> = {};
  for (const { key, owner, children } of containers) {
    assert.deepEqual(owner, expected.get(key), `the container ${key} is unexpected`);
    expected.delete(key);
    if (['children', 'archived'].includes(owner.slot))
      assert.equal(children.length, 0, `${owner.slot} must be empty`);
    else
      slots[owner.slot] = children.map((child: string) => {
        const value = unplaced.get(child);
        assert(unplaced.delete(child), 'a child is unknown, or placed twice');
        return value;
      });
  }
  assert.equal(expected.size, 0, 'a container is missing');
  assert.equal(unplaced.size, 0, 'an entity is in no container');
  return slots;
}

/** Throws unless a client would accept `response`. Returns the values in each slot. */
export function checkResponse(request: any, response: any): Record<string, any[]> {
  const version = { generationId: text(256, 1), revision: from(1), etag: text(1024, 1) };
  const { generationId, revision, etag } = response;
  if (response.status !== 'ok') {
    object({ ...version, status: oneOf('gone', 'not_modified') })(response, 'response');
    if (response.status === 'not_modified')
      assert.deepEqual({ generationId, revision, etag }, request.base, 'not the base');
    return {};
  }
  const shape = SHAPES[request.resource]!;
  const [offset, limit] = [request.offset ?? 0, request.limit ?? shape.limit ?? 0];
  const data = object({
    metadata: object(
      { generation_id: oneOf(generationId), revision: oneOf(revision), ...shape.metadata },
      shape.optional,
    ),
    entities: list(object({ key: text(Infinity), kind: id, value: anything })),
    containers: list(object({ key: anything, owner: anything, children: list(text(Infinity)) })),
  });
  object({ ...version, status: anything, representation: oneOf('snapshot'), data })(
    response,
    'response',
  );
  const size = Buffer.byteLength(JSON.stringify(response));
  assert(size <= (shape.maxBytes ?? 2 * 1024 * 1024), `the response has ${size} bytes`);

  const slots = checkGraph(request, scopeOf(request, limit), response.data);
  const { metadata } = response.data;
  if (request.projectKey)
    assert.deepEqual([metadata.key, metadata.tier], [request.projectKey, request.tier]);
  if (request.resource === 'location') assert.equal(slots.session!.length, 1);
  if (shape.limit) {
    const shown = slots[shape.slot!]!.length;
    assert.deepEqual([metadata.offset, metadata.limit], [offset, limit]);
    assert(shown <= limit, 'the page is too long');
    assert(shown > 0 || metadata.remaining === 0, 'an empty page has rows remaining');
  }
  return slots;
}

const TARGETS: Record<string, Record<string, Rule>> = {
  manifest: {},
  section: { section: oneOf('live', 'needs_you') },
  pin_catalog: {},
  pin_section: { sectionId: id },
  catalog: { catalog },
  project: { projectKey: id },
};

export const checkTargets = list((target, at) => {
  const kind = oneOf('all_loaded_projects', ...Object.keys(TARGETS));
  const selector = TARGETS[target.kind];
  object({ kind, ...(selector && { ...selector, revision: from(1) }) })(target, at);
});
