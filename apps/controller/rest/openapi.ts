import swagger from '@fastify/swagger';
import swaggerUi from '@fastify/swagger-ui';
import type { Settings } from '#controller/settings';
import manifest from '#package' with { type: 'json' };
import type { Api } from './api.ts';
import { NAMED_SCHEMAS, withReferences } from './openapi-names.ts';
import { forReading } from './openapi-reading.ts';

const INTRODUCTION = `${manifest.description}.

Routes under \`/v1\` take a token as \`Authorization: Bearer\`. A list gives \`nextCursor\` unless it has
ended: send that back as \`cursor\`. An error is \`application/problem+json\`, with a stable \`code\`,
the cause in \`detail\` and what to do in \`next\`.`;

/** People type tokens into this page, so it may load and call only its own origin. */
const DOCS_POLICY = [
  "default-src 'self'",
  "img-src 'self' data:",
  "style-src 'self' 'unsafe-inline'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join('; ');

/** Collects the routes that are added after it into the document that `app.swagger()` returns. */
export async function describeRoutes(app: Api, { publicUrl }: Settings): Promise<void> {
  for (const [$id, schema] of NAMED_SCHEMAS) app.addSchema({ ...schema, $id });
  await app.register(swagger, {
    openapi: {
      openapi: '3.1.0',
      info: {
        title: 'Drover',
        description: INTRODUCTION,
        version: manifest.version,
        license: { name: 'MIT', identifier: 'MIT' },
      },
      servers: [{ url: publicUrl ?? '/' }],
      components: { securitySchemes: { bearer: { type: 'http', scheme: 'bearer' } } },
    },
    refResolver: { buildLocalReference: ({ $id }) => $id as string },
    transformObject: (made) =>
      'openapiObject' in made ? forReading(withReferences(made.openapiObject)) : made.swaggerObject,
  });
}

/** Serves the document, and a page for browsing it and trying its routes. */
export async function documentRoutes(app: Api): Promise<void> {
  app.get('/openapi.json', { schema: { hide: true } }, () => app.swagger());
  await app.register(swaggerUi, {
    routePrefix: '/docs',
    theme: { title: 'Drover API' },
    uiConfig: { layout: 'BaseLayout', filter: true, defaultModelsExpandDepth: 0 },
    staticCSP: DOCS_POLICY,
    // The page may have been opened at another address than the public one.
    transformSpecification: (document) => ({ ...document, servers: [{ url: '/' }] }),
    transformSpecificationClone: false,
  });
}
