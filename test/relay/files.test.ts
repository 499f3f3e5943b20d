import { createHash } from 'node:crypto';
import { beforeAll, beforeEach, expect, test } from 'vitest';
import { useFleet } from '#test/support/fleet';
import { hubError, ScriptedHub } from '#test/support/scripted-hub';
import { tokenWith } from './wire.ts';

const fleet = useFleet({ release: null });
let beta: ScriptedHub;

beforeAll(async () => {
  beta = await ScriptedHub.attach(fleet, 'beta');
});
beforeEach(() => beta.reset());

const png = Buffer.from('89504e470d0a1a0a0000000d', 'hex');
const html = Buffer.from('<!doctype html><script>alert(1)</script>');
const sha = (data: Buffer) => createHash('sha256').update(data).digest('hex');
const get = (path: string, headers: object = {}) =>
  fetch(fleet.live[0]!.url + path, {
    headers: { authorization: `Bearer ${fleet.token}`, ...headers },
  });
const headersOf = (response: Response) => Object.fromEntries(response.headers);
const serveImage = (data: Buffer) =>
  beta.on('evener/session/image', () => ({
    mediaType: 'text/html',
    data: data.toString('base64'),
  }));
const serveDocument = (data: Buffer, fields: object = {}) =>
  beta.on('evener/session/document', () => ({
    data: data.toString('base64'),
    totalSize: data.length,
    revision: sha(data),
    modifiedAt: 1234,
    ...fields,
  }));
const [byHash, byPath, document] = [
  `/s/beta:s1/images/${sha(png)}`,
  '/doc/image?session=beta%3As1&path=a.png',
  '/doc/file?session=beta%3As1&path=a.html&format=raw',
];

test('an image is typed by its bytes and cached by its hash', async () => {
  serveImage(png);
  const response = await get(byHash);
  const etag = `"${sha(png)}"`;
  expect(Buffer.from(await response.arrayBuffer())).toEqual(png);
  expect(headersOf(response)).toMatchObject({
    'content-type': 'image/png',
    'cache-control': 'public, max-age=86400, immutable',
    etag,
  });
  expect(headersOf(await get(byPath))).toMatchObject({
    'cache-control': 'private, max-age=60',
    etag,
  });
  expect((await get(byPath, { 'if-none-match': etag })).status).toBe(304);
  expect(
    beta
      .calls('evener/session/image')
      .slice(0, 2)
      .map((call) => call.params),
  ).toEqual([
    { sessionId: 's1', sha: sha(png) },
    { sessionId: 's1', path: 'a.png' },
  ]);
});

test('an image that is a page, too big or not the one asked for is not served', async () => {
  for (const [data, path] of [
    [html, byPath],
    [Buffer.concat([png, Buffer.alloc(8 * 2 ** 20)]), byPath],
    [Buffer.concat([png, png]), byHash],
  ] as const) {
    serveImage(data);
    expect((await get(path)).status).toBe(502);
  }
});

test('a document is plain text or bytes, never a page', async () => {
  serveDocument(html);
  const response = await get(document);
  expect(await response.text()).toBe(html.toString());
  expect(headersOf(response)).toMatchObject({
    'content-type': 'text/plain; charset=utf-8',
    'x-content-type-options': 'nosniff',
    'content-security-policy': "default-src 'none'; sandbox",
    'cache-control': 'private, no-cache',
    'x-doc-modified-at': '1234',
  });
  expect((await get(document, { 'if-none-match': response.headers.get('etag') })).status).toBe(304);

  serveDocument(Buffer.alloc(512 * 1024), { totalSize: 600_000 });
  expect(headersOf(await get(document))).toMatchObject({
    'content-type': 'application/octet-stream',
    'x-doc-truncated': 'true',
    'x-doc-total-size': '600000',
  });
  for (const lie of [
    { totalSize: 1 },
    { revision: sha(png) },
    { revision: 'a\r\nb' },
    { data: 7 },
  ]) {
    serveDocument(html, lie);
    expect((await get(document)).status).toBe(502);
  }
});

test.each([
  [-32602, 'resourceNotFound', 404, 404],
  [-32602, 'pathOutsideSession', 400, 403],
  [-32601, 'methodNotFound', 503, 501],
  [-32603, 'internal', 503, 503],
])(
  'a host that answers %i %s gives %i for an image and %i for a document',
  async (code, info, ...statuses) => {
    for (const kind of ['image', 'document'])
      beta.on(`evener/session/${kind}`, () => Promise.reject(hubError(code, info)));
    expect([(await get(byPath)).status, (await get(document)).status]).toEqual(statuses);
  },
);

test('requests that are malformed, unauthenticated or for a detached host are refused', async () => {
  await fleet.addHost('idle');
  const stranger = {
    authorization: `Bearer ${await tokenWith(fleet, ['sessions:write'], { team: 'other' })}`,
  };
  const responses = await Promise.all([
    get(byHash, { authorization: '' }),
    get(byHash, stranger),
    get('/s/beta:s1/images/short'),
    get('/doc/image?session=beta%3A..&path=a'),
    get(document.replace('&format=raw', '')),
    get(document.replace('beta', 'idle')),
  ]);
  expect(responses.map(({ status }) => status)).toEqual([401, 404, 404, 404, 400, 503]);
});
