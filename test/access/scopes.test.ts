// Every route and method, crossed with every scope.
import { readFileSync } from 'node:fs';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { SCOPES } from '#api/actor';
import { FORWARDED_METHODS, hubCallOf } from '#connections/forward';
import { ROUTES } from '#relay/routes';
import { type Rest, Rpc } from '#test/support/clients';
import { useFleet } from '#test/support/fleet';

const fleet = useFleet({ release: null, env: { DROVER_RATE_LIMIT: '0' } });
const holders = new Map<string, Rest>();
let limitedAdmin: Rest;
let routes: { method: string; path: string; scope?: string; wholeFleet: boolean }[];

const OPEN_TO_ALL = ['GET /healthz', 'GET /readyz'];
/** These check the rights for what is asked of them, which their own tests cover. */
const FOR_ANY_TOKEN = /^\/v1\/(tokens|schedules|rpc)\b/;
const FILE_ROUTES = [
  `/s/nowhere:1/images/${'0'.repeat(64)}`,
  '/doc/image?session=nowhere:1&path=a',
  '/doc/file?session=nowhere:1&path=a&format=raw',
];

beforeAll(async () => {
  for (const scope of SCOPES) holders.set(scope, await fleet.api.withToken([scope]));
  limitedAdmin = await fleet.api.withToken(['admin'], { selector: 'env=dev' });
  const { paths } = await fleet.api.get('/openapi.json');
  routes = Object.entries<any>(paths).flatMap(([path, operations]) =>
    Object.entries<any>(operations).map(([method, operation]) => ({
      method: method.toUpperCase(),
      path,
      scope: operation['x-scope'],
      wholeFleet: operation['x-whole-fleet'] === true,
    })),
  );
});

/** The body is broken and the names are unknown, so a call that is let in changes nothing. */
async function statusOf(method: string, path: string, token?: string) {
  const response = await fetch(fleet.api.url + path.replace(/\{\w+\}/g, 'nowhere'), {
    method,
    headers: {
      ...(token && { authorization: `Bearer ${token}` }),
      ...(method !== 'GET' && { 'content-type': 'application/json' }),
    },
    body: method === 'GET' ? undefined : '[',
  });
  await response.body?.cancel();
  return response.status;
}

function grants(held: string, needed: string | undefined) {
  return held === 'admin' || needed === 'any' || held === needed;
}

test('every route has a rule, and no write is open to a reader by accident', () => {
  const named = (some: typeof routes) => some.map(({ method, path }) => `${method} ${path}`);
  expect(routes.length).toBeGreaterThan(40);
  expect(named(routes.filter(({ scope }) => !scope)).sort()).toEqual(OPEN_TO_ALL);
  expect(
    named(routes.filter(({ scope, path }) => scope === 'any' && !FOR_ANY_TOKEN.test(path))),
  ).toEqual([]);
  const writes = routes.filter(({ method }) => method !== 'GET');
  expect(named(writes.filter(({ scope }) => scope === 'read'))).toEqual([]);
});

test('each route admits exactly the scopes and selectors of its rule', async () => {
  const files = FILE_ROUTES.map((path) => ({
    method: 'GET',
    path,
    scope: 'sessions:write',
    wholeFleet: false,
  }));
  for (const { method, path, scope, wholeFleet } of [...routes, ...files]) {
    if (!scope) continue;
    expect(await statusOf(method, path), `${method} ${path} without a token`).toBe(401);
    for (const [held, { token }] of holders) {
      const status = await statusOf(method, path, token);
      expect(status === 403, `${method} ${path} with ${held}: ${status}`).toBe(
        !grants(held, scope),
      );
      expect(status).not.toBe(401);
    }
    const status = await statusOf(method, path, limitedAdmin.token);
    expect(status === 403, `${method} ${path} with a selector: ${status}`).toBe(wholeFleet);
  }
});

test.for(SCOPES)('each AppWire method admits %s only if its rule does', async (held) => {
  const rest = holders.get(held)!;
  const rpc = await Rpc.connect(rest.url, rest.token);
  onTestFinished(() => rpc.client.close());
  const catalog = JSON.parse(readFileSync('libs/relay/catalog.json', 'utf8'));
  const served = Object.entries<any>(catalog.methods).filter(([, { scope }]) =>
    /^(hub|both)$/.test(scope),
  );
  expect(served.length).toBeGreaterThan(130);

  const check = async (method: string, params: object, needed: string[]) => {
    const isRefused = needed.some((scope) => !grants(held, scope));
    const said = await rpc.call(method, params).then(
      () => '',
      (error) => error.message,
    );
    const what = `${method} ${JSON.stringify(params)}`;
    expect(/lacks the \S+ scope/.test(said), `${what}: ${said}`).toBe(isRefused);
    const { status } = await rest.send('POST', '/v1/rpc', { method, params });
    expect(status === 403, `${what} over HTTP: ${status}`).toBe(isRefused);
  };
  for (const [name] of served) {
    expect(ROUTES.get(name), `${name} has no rule`).toBeDefined();
    await check(name, {}, [ROUTES.get(name)!.scope]);
  }
  for (const method of FORWARDED_METHODS) {
    const params = { host: 'nowhere', method, params: {} };
    await check('evener/host/request', params, ['read', hubCallOf(method)!.scope]);
  }
});
