import { type Static, type TSchema, Type } from 'typebox';
import { Value } from 'typebox/value';

const Short = Type.String({ maxLength: 256 });
const Path = Type.String({ maxLength: 4096 });

/** What `launch-check` says of a file on disk. */
const LaunchCheck = Type.Object({
  protocol: Short,
  version: Short,
  family: Type.Optional(Short),
  launch_flags: Type.Optional(Type.Array(Short)),
  hub_endpoint_schema: Type.Optional(Type.Integer()),
});
export type LaunchCheck = Static<typeof LaunchCheck>;

/** What `hub endpoint` says of the hub's process. */
const Endpoint = Type.Object({
  state: Short,
  reason: Type.Optional(Short),
  lacks_tools: Type.Optional(Type.Boolean()),
  hub_state_root: Type.Optional(Path),
  running: Type.Optional(
    Type.Object({
      pid: Type.Integer({ minimum: 2 }),
      boot_id: Short,
      version: Type.Optional(Short),
      listen_source: Type.Optional(Short),
      requested_listen_addr: Type.Optional(Short),
    }),
  ),
});
export type Endpoint = Static<typeof Endpoint>;

/** The output includes standard error, so a warning may precede the object. */
function parseReport<Schema extends TSchema>(
  schema: Schema,
  output = '',
): Static<Schema> | undefined {
  try {
    const value: unknown = JSON.parse(
      output.slice(output.indexOf('{'), output.lastIndexOf('}') + 1),
    );
    return Value.Check(schema, value) ? value : undefined;
  } catch {
    return undefined;
  }
}

export function parseLaunchCheck(output: string | undefined): LaunchCheck | undefined {
  return parseReport(LaunchCheck, output);
}

export function parseEndpoint(output: string | undefined): Endpoint | undefined {
  return parseReport(Endpoint, output);
}

export function familyOf(check: LaunchCheck): string {
  return check.family ?? 'evener';
}

/** An older generation of hubs has no `hub endpoint`. */
export function isLegacy(check: LaunchCheck): boolean {
  return !check.hub_endpoint_schema;
}
