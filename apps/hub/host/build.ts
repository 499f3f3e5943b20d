import { APPWIRE_VERSION, type JsonObject } from '#appwire/protocol';

/** Defined at the top of the built file. */
declare const HUB_BUILD_VERSION: string;

export const BUILD_VERSION = HUB_BUILD_VERSION;
export const ENDPOINT_SCHEMA = 1;

export function launchCheck(protocol: string): JsonObject {
  if (protocol !== APPWIRE_VERSION) {
    const asked = JSON.stringify(protocol);
    throw new Error(`unsupported appwire protocol ${asked} (supported "${APPWIRE_VERSION}")`);
  }
  return {
    protocol,
    version: BUILD_VERSION,
    family: 'drover',
    launch_flags: ['api-log'],
    hub_endpoint_schema: ENDPOINT_SCHEMA,
  };
}
