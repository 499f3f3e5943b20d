import { type Actor, hasScope } from '#api/actor';
import { checkProtocolVersion } from '#appwire/handshake';
import { FEATURE_NAMES, featuresOf, type InitializeResult, LOCAL_SOURCE } from '#appwire/protocol';
import type { Channel } from '#navigation/announcer';
import manifest from '#package' with { type: 'json' };

const FEATURES = featuresOf(FEATURE_NAMES);
const READERS_FEATURES = {
  ...FEATURES,
  transcriptDisplaySettings: true,
  keybindingsSettings: true,
};
const SERVER_INFO = { name: 'drover', version: manifest.version, buildVersion: manifest.version };

/** The answer to `initialize`. Evener's client refuses one with any other key. */
export function handshake(
  actor: Actor,
  params: unknown,
  protocolVersion: string,
  channel?: Channel,
): InitializeResult {
  checkProtocolVersion(params, protocolVersion);
  const navigation = channel && {
    version: 1,
    generationId: channel.generationId,
    sequence: channel.sequence,
    readVersions: [3],
  };
  return {
    serverInfo: SERVER_INFO,
    protocolVersion,
    sourceId: LOCAL_SOURCE,
    features: hasScope(actor, 'read') ? READERS_FEATURES : FEATURES,
    navigation,
  };
}
