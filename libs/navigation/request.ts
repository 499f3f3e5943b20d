// The params of `evener/navigation/read`. Unlike other methods, it refuses unknown and null ones.
import { type Static, type TInteger, type TOptional, Type } from 'typebox';
import { CLOSED, parse } from '#api/common';
import { invalidRequest } from '#api/error';
import { CATALOGS, SECTIONS, SORT_KEYS, TIERS } from '#api/navigation';

export const Id = Type.String({ minLength: 1, maxLength: 1024, pattern: '^[^\\u0000]*$' });

const common = {
  representationVersion: Type.Literal(3),
  base: Type.Optional(
    Type.Object(
      {
        generationId: Type.String({ minLength: 1, maxLength: 256 }),
        revision: Type.Integer({ minimum: 0 }),
        etag: Id,
      },
      CLOSED,
    ),
  ),
};

function paged(most: number): typeof common & Record<keyof Page, TOptional<TInteger>> {
  return {
    ...common,
    offset: Type.Optional(Type.Integer({ minimum: 0, maximum: 2 ** 32 - 1 })),
    limit: Type.Optional(Type.Integer({ minimum: 1, maximum: most })),
  };
}

const PAGE_SIZES = {
  section: 50,
  pin_catalog: 100,
  pin_section: 50,
  catalog: 100,
  project_page: 50,
};
const ofProject = { projectKey: Id, catalog: Type.Optional(Type.Enum(CATALOGS)) };

const SCHEMAS = {
  manifest: Type.Object({ resource: Type.Literal('manifest'), ...common }, CLOSED),
  section: Type.Object(
    {
      resource: Type.Literal('section'),
      section: Type.Enum(SECTIONS),
      ...paged(PAGE_SIZES.section),
    },
    CLOSED,
  ),
  pin_catalog: Type.Object(
    { resource: Type.Literal('pin_catalog'), ...paged(PAGE_SIZES.pin_catalog) },
    CLOSED,
  ),
  pin_section: Type.Object(
    { resource: Type.Literal('pin_section'), sectionId: Id, ...paged(PAGE_SIZES.pin_section) },
    CLOSED,
  ),
  catalog: Type.Object(
    {
      resource: Type.Literal('catalog'),
      catalog: Type.Enum(CATALOGS),
      ...paged(PAGE_SIZES.catalog),
    },
    CLOSED,
  ),
  project: Type.Object({ resource: Type.Literal('project'), ...ofProject, ...common }, CLOSED),
  project_page: Type.Object(
    {
      resource: Type.Literal('project_page'),
      tier: Type.Enum(TIERS),
      sortKey: Type.Optional(Type.Enum(SORT_KEYS)),
      ...ofProject,
      ...paged(PAGE_SIZES.project_page),
    },
    CLOSED,
  ),
  location: Type.Object({ resource: Type.Literal('location'), ref: Id, ...common }, CLOSED),
};
type ResourceName = keyof typeof SCHEMAS;

export interface Page {
  offset: number;
  /** Zero for a resource that has no pages. */
  limit: number;
}

export type ReadRequest = Static<(typeof SCHEMAS)[ResourceName]> & Page;

export function parseRead(params: Record<string, unknown>): ReadRequest {
  const name = params.resource;
  if (typeof name !== 'string' || !Object.hasOwn(SCHEMAS, name))
    throw invalidRequest(`params.resource must be one of ${Object.keys(SCHEMAS).join(', ')}.`);
  const request = parse(SCHEMAS[name as ResourceName], 'params', params);
  return { offset: 0, limit: (PAGE_SIZES as Record<string, number>)[name] ?? 0, ...request };
}

type Selectors = Partial<
  Record<'section' | 'catalog' | 'ref' | 'sectionId' | 'projectKey' | 'tier' | 'sortKey', string>
>;

/** The prefix of every key in a snapshot, which the client works out again from its request. */
export function scopeOf(request: ReadRequest): string {
  const { resource, offset, limit, ...rest } = request;
  const { section, catalog, ref, sectionId, projectKey, tier, sortKey } = rest as Selectors;
  const kind = section ?? (resource === 'catalog' ? catalog : resource);
  const parts = [ref, sectionId, projectKey, tier].map((part = '') =>
    Buffer.from(part).toString('base64url'),
  );
  const hint = projectKey && catalog ? ['catalog', catalog] : [];
  const sort = sortKey ? ['sort', sortKey] : [];
  return ['nav3', kind, ...parts, offset, limit, ...hint, ...sort].join('/');
}
