// What a caller gives and gets for each route. Only types come from the table, so no schema is loaded.
import { invalidRequest } from '#api/error';
import type { Routes } from '#api/routes/index';
import type { Method, PartOf } from '#api/routes/route';

export type Route = keyof Routes;
export type ReadRoute = Extract<Route, `GET ${string}`>;
export type Reply<Of extends Route> = PartOf<Routes[Of], 'reply', void>;
export type ListField<Of extends Route> = Exclude<keyof Reply<Of>, 'nextCursor'>;

type Field<Spec, Name extends 'params' | 'query' | 'body'> =
  Spec extends Record<Name, unknown> ? Record<Name, PartOf<Spec, Name>> : object;

/** A query whose fields are all optional may be left out. */
type QueryField<Spec> =
  object extends PartOf<Spec, 'query'> ? { query?: PartOf<Spec, 'query'> } : Field<Spec, 'query'>;

export type Input<Of extends Route> = object &
  Field<Routes[Of], 'params'> &
  QueryField<Routes[Of]> &
  Field<Routes[Of], 'body'>;

/** The input of any route. */
export interface Parts {
  params?: Record<string, string | number>;
  query?: Record<string, string | number | boolean | undefined>;
  body?: unknown;
}

/** Keeps a value to exactly one segment of a path. */
function segmentOf(value: string | number = ''): string {
  if (!/^\.{0,2}$/.test(String(value))) return encodeURIComponent(value);
  throw invalidRequest(`"${value}" is not a name or an id.`);
}

export function methodOf(route: Route): Method {
  return route.slice(0, route.indexOf(' ')) as Method;
}

/** The path and query of a call. */
export function pathOf(route: Route, { params = {}, query = {} }: Parts = {}): string {
  const path = route
    .slice(route.indexOf(' ') + 1)
    .replace(/\{(\w+)\}/g, (_, name: string) => segmentOf(params[name]));
  // A form's blank field is no filter.
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== '');
  const search = new URLSearchParams(
    given.map(([name, value]): [string, string] => [name, String(value)]),
  );
  return given.length > 0 ? `${path}?${search.toString()}` : path;
}
