import { checkProtocolVersion } from '#appwire/handshake';
import { FEATURE_NAMES, featuresOf, type InitializeResult, LOCAL_SOURCE } from '#appwire/protocol';
import manifest from '#package' with { type: 'json' };

const FEATURES = featuresOf(FEATURE_NAMES);
const SERVER_INFO = { name: 'drover', version: manifest.version, buildVersion: manifest.version };

/** The answer to `initialize`. Evener's client refuses one with any other key. */
export function handshake(params: unknown, protocolVersion: string): InitializeResult {
  checkProtocolVersion(params, protocolVersion);
  return { serverInfo: SERVER_INFO, protocolVersion, sourceId: LOCAL_SOURCE, features: FEATURES };
}
