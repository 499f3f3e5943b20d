import { readFile } from 'node:fs/promises';
import type { Readable } from 'node:stream';
import { Type } from 'typebox';
import { PageQuery } from '#api/pages';
import {
  BundledReleaseBody,
  MAX_RELEASE_BYTES,
  ReleaseList,
  ReleaseVersion,
  ReleaseView,
  UploadReleaseQuery,
} from '#api/releases';
import type { Services } from '#controller/services';
import { releaseTooLarge } from '#operations/release-files';
import { addRelease, listReleases, removeRelease, useRelease } from '#operations/releases';
import manifest from '#package' with { type: 'json' };
import { type Api, described, REPEATABLE } from './api.ts';

const OCTET_STREAM = 'application/octet-stream';

/** The build puts the version on a line of its own. */
async function stampedHub(file: URL, version: string): Promise<Buffer> {
  const stamp = `const HUB_BUILD_VERSION = ${JSON.stringify(version)};`;
  return Buffer.from(
    (await readFile(file, 'utf8')).replace(/^const HUB_BUILD_VERSION = .*$/m, stamp),
  );
}

function uploadRoute(api: Api, { fleet: { db } }: Pick<Services, 'fleet'>): void {
  api.removeAllContentTypeParsers();
  api.addContentTypeParser(OCTET_STREAM, (_request, stream, done) => done(null, stream));
  api.post(
    '/releases',
    {
      config: { retry: { repeatable: true, digestField: 'digest' } },
      schema: {
        ...described('addRelease', "Upload a hub's executable", 'hosts:write', 'whole fleet'),
        querystring: UploadReleaseQuery,
        body: { content: { [OCTET_STREAM]: { schema: Type.Unknown() } } },
        response: { 201: ReleaseView },
      },
    },
    async ({ actor, query, headers, raw }, reply) => {
      if (Number(headers['content-length']) > MAX_RELEASE_BYTES) throw releaseTooLarge();
      // Left open on a refusal, so that the refusal can still be sent.
      const content = (raw as Readable).iterator({
        destroyOnReturn: false,
      }) as AsyncIterable<Buffer>;
      const release = await addRelease(db, actor, query, content).finally(() => raw.resume());
      return reply.code(201).send(release);
    },
  );
}

export function releaseRoutes(api: Api, services: Pick<Services, 'fleet'>, bundledHub: URL): void {
  const { db } = services.fleet;
  api.register(async (scope) => uploadRoute(scope, services));

  api.get(
    '/releases',
    {
      schema: {
        ...described('listReleases', 'List releases, oldest first', 'read'),
        querystring: PageQuery,
        response: { 200: ReleaseList },
      },
    },
    ({ actor, query }) => listReleases(db, actor, query),
  );

  api.post(
    '/releases/bundled',
    {
      config: REPEATABLE,
      schema: {
        ...described(
          'addBundledRelease',
          "Add Drover's own hub as a release",
          'hosts:write',
          'whole fleet',
        ),
        body: BundledReleaseBody,
        response: { 201: ReleaseView },
      },
    },
    async ({ actor, body: { version = manifest.version } }, reply) => {
      const release = { version, platform: 'any', family: 'drover' } as const;
      return reply
        .code(201)
        .send(await addRelease(db, actor, release, [await stampedHub(bundledHub, version)]));
    },
  );

  api.delete(
    '/releases/:version',
    {
      schema: {
        ...described(
          'removeRelease',
          'Remove a release that is not in use',
          'hosts:write',
          'whole fleet',
        ),
        params: ReleaseVersion,
        response: { 204: Type.Null() },
      },
    },
    async ({ actor, params }, reply) => {
      await removeRelease(db, actor, params.version);
      return reply.code(204).send(null);
    },
  );

  api.put(
    '/target-release',
    {
      schema: {
        ...described(
          'useRelease',
          'Choose what plans and first installs deploy',
          'hosts:write',
          'whole fleet',
        ),
        body: ReleaseVersion,
        response: { 200: ReleaseVersion },
      },
    },
    async ({ actor, body }) => {
      await useRelease(db, actor, body.version);
      return body;
    },
  );
}
