import { readFile } from 'node:fs/promises';
import type { Readable } from 'node:stream';
import { MAX_RELEASE_BYTES } from '#api/releases';
import type { RELEASE_ROUTES } from '#api/routes/releases';
import type { Handlers } from '#controller/rest/serve';
import type { Services } from '#controller/services';
import manifest from '#package' with { type: 'json' };
import { releaseTooLarge } from '#releases/release-files';
import { addRelease, listReleases, removeRelease, useRelease } from '#releases/releases';

/** The build puts the version on a line of its own. */
async function stampedHub(file: URL, version: string): Promise<Buffer> {
  const stamp = `const HUB_BUILD_VERSION = ${JSON.stringify(version)};`;
  return Buffer.from(
    (await readFile(file, 'utf8')).replace(/^const HUB_BUILD_VERSION = .*$/m, stamp),
  );
}

export function releaseHandlers(
  services: Services,
  bundledHub: URL,
): Handlers<typeof RELEASE_ROUTES> {
  const { db } = services;
  return {
    'GET /v1/releases': ({ actor, query }) => listReleases(db, actor, query),
    'POST /v1/releases': {
      addParser: (scope) => {
        scope.removeAllContentTypeParsers();
        scope.addContentTypeParser('application/octet-stream', (_request, stream, done) =>
          done(null, stream),
        );
      },
      handle: async ({ actor, query, headers, raw }) => {
        if (Number(headers['content-length']) > MAX_RELEASE_BYTES) throw releaseTooLarge();
        // Left open on a refusal, so that the refusal can still be sent.
        const content = (raw as Readable).iterator({
          destroyOnReturn: false,
        }) as AsyncIterable<Buffer>;
        return addRelease(db, actor, query, content).finally(() => raw.resume());
      },
    },
    'POST /v1/releases/bundled': async ({ actor, body: { version = manifest.version } }) => {
      const release = { version, platform: 'any', family: 'drover' } as const;
      return addRelease(db, actor, release, [await stampedHub(bundledHub, version)]);
    },
    'DELETE /v1/releases/{version}': async ({ actor, params }, reply) => {
      await removeRelease(db, actor, params.version);
      // If the client has left, Fastify would send nothing, and skip the hooks that free the call's place and its key.
      await reply.send();
    },
    'PUT /v1/target-release': async ({ actor, body }) => {
      await useRelease(db, actor, body.version);
      return body;
    },
  };
}
