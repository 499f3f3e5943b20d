import swagger from '@fastify/swagger';
import type { Settings } from '#controller/settings';
import manifest from '#package' with { type: 'json' };
import type { Api } from './api.ts';
import { NAMED_SCHEMAS, withReferences } from './openapi-names.ts';

/** Collects the routes that are added after it into the document that `app.swagger()` returns. */
export async function describeRoutes(app: Api, { publicUrl }: Settings): Promise<void> {
  for (const [$id, schema] of NAMED_SCHEMAS) app.addSchema({ ...schema, $id });
  await app.register(swagger, {
    openapi: {
      openapi: '3.1.0',
      info: {
        title: 'Drover',
        version: manifest.version,
        license: { name: 'MIT', identifier: 'MIT' },
      },
      servers: [{ url: publicUrl ?? '/' }],
      components: { securitySchemes: { bearer: { type: 'http', scheme: 'bearer' } } },
    },
    refResolver: { buildLocalReference: ({ $id }) => $id as string },
    transformObject: (made) =>
      'openapiObject' in made ? withReferences(made.openapiObject) : made.swaggerObject,
  });
}
