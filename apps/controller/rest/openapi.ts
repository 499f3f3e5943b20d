import swagger from '@fastify/swagger';
import swaggerUi from '@fastify/swagger-ui';
import { openApiDocument } from '#api/openapi';
import type { Settings } from '#controller/settings';
import type { Api } from './api.ts';

/** People type tokens into this page, so it may load and call only its own origin. */
const DOCS_POLICY = [
  "default-src 'self'",
  "img-src 'self' data:",
  "style-src 'self' 'unsafe-inline'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join('; ');

/** Serves the document, and a page for browsing it and trying its routes. */
export async function documentRoutes(app: Api, { publicUrl }: Settings): Promise<void> {
  let document: object | undefined;
  // Made when it is first asked for, which most replicas never are.
  const readDocument = (): object => (document ??= openApiDocument(publicUrl));
  app.get('/openapi.json', readDocument);
  await app.register(swagger, { mode: 'static', specification: { document: {} as never } });
  await app.register(swaggerUi, {
    routePrefix: '/docs',
    theme: { title: 'Drover API' },
    uiConfig: { layout: 'BaseLayout', filter: true, defaultModelsExpandDepth: 0 },
    staticCSP: DOCS_POLICY,
    // The page may have been opened at another address than the public one.
    transformSpecification: () => ({ ...readDocument(), servers: [{ url: '/' }] }),
    transformSpecificationClone: false,
  });
}
