// Cookies, origins, proxies and rate limits.
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { pruneSignIns, startSignIn } from '#access/sign-ins';
import { hashToken } from '#access/tokens';
import { dialAppWire } from '#appwire/dial';
import { cookieName } from '#controller/auth/cookie';
import { openDatabase } from '#store/database';
import { Rest, Rpc } from '#test/support/clients';
import { useFleet } from '#test/support/fleet';

const LIMIT = 25;
const LOGINS = 3;
const fleet = useFleet({
  replicas: 2,
  release: null,
  env: {
    DROVER_LOG_LEVEL: 'debug',
    DROVER_RATE_LIMIT: `${LIMIT}`,
    DROVER_FAILED_LOGIN_LIMIT: `${LOGINS}`,
    DROVER_TRUSTED_PROXIES: '127.0.0.1',
  },
});
let unproxied: string;

beforeAll(async () => {
  unproxied = (await fleet.startReplica({ DROVER_TRUSTED_PROXIES: '' })).url;
});

function visit(url: string, headers: Record<string, string> = {}, method = 'GET') {
  return fetch(url, { method, headers, redirect: 'manual' });
}

describe('a browser', () => {
  const cookieFor = async (token: string, headers: Record<string, string> = {}) =>
    (await visit(`${fleet.api.url}/auth/${token}`, headers)).headers
      .getSetCookie()[0]!
      .split(';')[0]!;
  const signIn = async () => {
    const { token, url } = await fleet.api.withToken(['read']);
    return { token, url, cookie: await cookieFor(token) };
  };
  const signOut = (cookie: string) =>
    visit(`${fleet.api.url}/auth`, { cookie, origin: fleet.api.url }, 'DELETE');
  let addresses = 0;
  /** Asks the other replica, from a new address so that refusals do not add up. */
  const whoHas = async (cookie: string) => {
    const headers = { cookie, 'x-forwarded-for': `198.51.100.${++addresses}` };
    const body: any = await (await visit(`${fleet.live[1]!.url}/v1/tokens/self`, headers)).json();
    return body.scopes?.join() ?? body.detail;
  };

  test('gets a cookie named by the FNV-1a hash of its token', () => {
    // The hash's published test vector for "foobar".
    const suffix = Buffer.from('85944171f73967e8', 'hex').toString('base64url');
    expect(cookieName('foobar')).toBe(`evener_hub_auth_${suffix}`);
  });

  test('signs in by a link, is sent on within the site, and leaves no token in the log', async () => {
    const { token, url, cookie } = await signIn();
    const response = await visit(`${url}/auth/${token}?next=/s/x%3Fa=1`);
    expect([response.status, response.headers.get('location')]).toEqual([302, '/s/x?a=1']);
    expect(response.headers.get('cache-control')).toBe('no-store');
    expect(response.headers.get('set-cookie')).toMatch(
      new RegExp(
        `^${cookieName(token)}=drc_\\S+; Max-Age=31536000; Path=/; HttpOnly; SameSite=Lax$`,
      ),
    );
    for (const next of [
      '//site.invalid',
      '/\\site.invalid',
      '/.//site.invalid',
      'https://site.invalid',
    ]) {
      const away = await visit(`${url}/auth/${token}?next=${encodeURIComponent(next)}`);
      expect(away.headers.get('location'), next).toBe('/');
    }
    const byQuery = await visit(`${url}/v1/hosts?limit=1&token=${token}`);
    expect(byQuery.headers.get('location')).toBe('/v1/hosts?limit=1');
    const onPage = await visit(`${url}/usage?token=${token}`);
    expect(onPage.headers.get('location')).toBe('/usage');

    const used = await visit(`${fleet.live[1]!.url}/v1/hosts`, { cookie: `other=1; ${cookie}` });
    expect([used.status, used.headers.has('set-cookie')]).toEqual([200, true]);
    expect((await visit(`${url}/auth/drv_wrong`, { 'x-forwarded-for': '192.0.2.1' })).status).toBe(
      401,
    );
    expect((await visit(`${url}/auth/${token}/more`)).status).toBe(404);
    await expect.poll(() => fleet.live[1]!.output).toContain('/v1/hosts');
    expect(fleet.replicas.map(({ output }) => output).join()).not.toContain(token);
  });

  test('has its cookie renewed by use', async () => {
    const { url, cookie } = await signIn();
    const answerTo = async (path: string, headers: Record<string, string>) => {
      const response = await visit(url + path, { referer: `${url}/`, ...headers });
      return [response.status, ...response.headers.getSetCookie()];
    };
    const renewed = [200, expect.stringContaining(`${cookie}; Max-Age=31536000`)];
    for (const path of ['/', '/usage', '/v1/hosts']) {
      expect(await answerTo(path, { cookie, accept: 'text/html' }), path).toEqual(renewed);
    }
    expect(await answerTo('/v1/hosts', { cookie })).toEqual(renewed);
    expect(await answerTo('/usage', { accept: 'text/html' })).toEqual([200]);
  });

  test('is signed out for good, with its socket, while its token and other browsers go on', async () => {
    const { token, url, cookie } = await signIn();
    const another = await cookieFor(token);
    const socket = await dialAppWire(`${fleet.live[1]!.url}/rpc`, {
      cookie,
      origin: fleet.live[1]!.url,
    });

    expect((await signOut(cookie)).headers.get('set-cookie')).toContain('Max-Age=0');

    expect(await whoHas(cookie)).toContain('signed out');
    expect(await socket.closed).toContain('signed out');
    expect(await whoHas(another)).toBe('read');
    await new Rest(url, token).get('/v1/hosts');
    expect(await whoHas(await cookieFor(token, { cookie }))).toBe('read');
    expect(await whoHas(cookie)).toContain('signed out');
  });

  test('that changes its token does not go back to the earlier one through a late cookie', async () => {
    const { cookie: earlier } = await signIn();
    const { token } = await fleet.api.withToken(['hosts:write']);
    const later = await cookieFor(token, { cookie: earlier });
    expect(await whoHas(`${later}; ${earlier}`)).toBe('hosts:write');
    await signOut(later);
    expect(await whoHas(earlier)).toContain('signed out');
  });

  test('with a cookie from Drover 0.1.0, which holds the token, is signed in until it signs out', async () => {
    const { token } = await fleet.api.withToken(['read']);
    const cookie = `${cookieName(token)}=${token}`;
    const fresh = await cookieFor(token);
    expect(await whoHas(cookie)).toBe('read');
    await signOut(cookie);
    const db = openDatabase(fleet.postgres.url);
    await pruneSignIns(db).finally(() => db.destroy());
    expect(await whoHas(cookie)).toContain('signed out');
    expect(await whoHas(fresh)).toBe('read');
  });

  test('is not signed out by a program that signs in with its token again and again', async () => {
    const { token, cookie } = await signIn();
    await whoHas(cookie);
    const db = openDatabase(fleet.postgres.url);
    onTestFinished(() => db.destroy());
    for (let count = 0; count < 120; count++) await startSignIn(db, token, []);
    expect(await whoHas(cookie)).toBe('read');
    const kept = db.selectFrom('sign_ins').selectAll().where('token_hash', '=', hashToken(token));
    expect(await kept.execute()).toHaveLength(101);
  });

  test('gets a Secure cookie only on the word of a trusted proxy', async () => {
    const { token, url } = await signIn();
    const cookieFrom = async (base: string) =>
      (await visit(`${base}/auth/${token}`, { 'x-forwarded-proto': 'https' })).headers.get(
        'set-cookie',
      );
    expect(await cookieFrom(url)).toContain('; Secure');
    expect(await cookieFrom(unproxied)).not.toContain('Secure');
  });

  test("writes and opens /rpc only from Drover's own origin", async () => {
    const { url, cookie } = await signIn();
    const revoke = async (headers: object) =>
      (await visit(`${url}/v1/tokens/self`, { cookie, ...headers }, 'DELETE')).status;
    for (const origin of ['https://site.invalid', 'http://127.0.0.1:1', 'null']) {
      expect(await revoke({ origin }), origin).toBe(403);
      await expect(dialAppWire(`${url}/rpc`, { cookie, origin })).rejects.toThrow('403');
    }
    expect(await revoke({})).toBe(403);

    const proxied = { cookie, origin: 'https://drover.test', 'x-forwarded-host': 'drover.test' };
    (await dialAppWire(`${url}/rpc`, proxied)).close();
    await expect(dialAppWire(`${unproxied}/rpc`, proxied)).rejects.toThrow('403');
    expect(await revoke({ origin: url })).toBe(200);
  });
});

describe('a rate limit', () => {
  test('counts a token and those it made together, on all replicas', async () => {
    const parent = await fleet.api.withToken(['read']);
    const child = new Rest(fleet.live[1]!.url, (await parent.withToken(['read'])).token);
    const rpc = await Rpc.connect(child.url, child.token);
    const answers = [];
    for (let count = 0; count < LIMIT; count++) {
      answers.push(await (count % 2 ? parent : child).send('GET', '/v1/hosts'));
    }
    expect(answers[0]!.status).toBe(200);
    expect(answers.at(-1)).toMatchObject({ status: 429, body: { code: 'too_many_requests' } });
    expect(answers.at(-1)!.headers.get('retry-after')).toMatch(/^[1-6]?\d$/);
    expect((await rpc.refusal('evener/host/list')).message).toContain('requests a minute');
    expect((await fleet.api.send('GET', '/v1/hosts')).status).toBe(200);
    rpc.client.close();
  });

  test("counts an address's failed logins, and still admits a good token from there", async () => {
    const tryFrom = async (address: string, token: string, url = fleet.api.url) =>
      (
        await new Rest(url, token).send('GET', '/v1/hosts', undefined, {
          'x-forwarded-for': address,
        })
      ).status;
    for (let count = 0; count < LOGINS; count++) {
      expect(await tryFrom(`2001:db8::${count}`, 'wrong', fleet.live[count % 2]!.url)).toBe(401);
    }
    expect(await tryFrom('2001:db8::99', 'wrong')).toBe(429);
    expect(await tryFrom('2001:db8::99', fleet.token)).toBe(200);
    expect(await tryFrom('192.0.2.2', 'wrong')).toBe(401);

    for (let count = 0; count < LOGINS; count++)
      await tryFrom(`192.0.2.${10 + count}`, 'wrong', unproxied);
    expect(await tryFrom('192.0.2.99', 'wrong', unproxied)).toBe(429);
  });

  test('holds on each replica without Redis, and a revoke still closes a socket', async () => {
    const reader = await fleet.api.withToken(['read']);
    const elsewhere = new Rest(fleet.live[1]!.url, reader.token);
    const { client } = await Rpc.connect(elsewhere.url, reader.token);
    await reader.get('/v1/hosts');
    await fleet.redis.stop();
    // The socket and that request were counted through Redis, and still count.
    for (let count = 2; count < LIMIT; count++) await reader.get('/v1/hosts');
    const refused = await reader.send('GET', '/v1/hosts');
    expect([refused.status, refused.headers.get('retry-after')]).toEqual([
      429,
      expect.stringMatching(/^[1-6]?\d$/),
    ]);

    const guesser = new Rest(reader.url, 'wrong');
    const guess = async () =>
      (await guesser.send('GET', '/v1/hosts', undefined, { 'x-forwarded-for': '192.0.2.200' }))
        .status;
    for (let count = 0; count < LOGINS; count++) expect(await guess()).toBe(401);
    expect(await guess()).toBe(429);

    await elsewhere.ok('DELETE', '/v1/tokens/self');
    expect(await client.closed).toContain('1008');
  });
});
