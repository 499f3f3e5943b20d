export const APPWIRE_VERSION = 'evener-appwire-v7';

export const MAX_FRAME_BYTES = 128 * 1024 * 1024;

/** What every hub calls its own sessions. */
export const LOCAL_SOURCE = 'local';

/** Marks a WebSocket upgrade as coming from a peer hub's bridge. */
export const BRIDGE_HEADER = 'x-evener-bridge';

export type JsonObject = Record<string, unknown>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Evener's client refuses a handshake that lacks any of these. */
export const FEATURE_NAMES = [
  'threadList',
  'threadTurnsList',
  'turnStart',
  'turnSteer',
  'threadClear',
  'threadShutdown',
  'forkFromTurn',
  'tasks',
  'transcriptList',
  'modelList',
  'directoryComplete',
  'auth',
] as const;

export type Feature = (typeof FEATURE_NAMES)[number];
export type Features = Record<Feature, boolean>;

export function featuresOf(enabled: readonly Feature[]): Features {
  return Object.fromEntries(
    FEATURE_NAMES.map((name) => [name, enabled.includes(name)]),
  ) as Features;
}

export interface InitializeResult {
  navigation?: { version: number; generationId: string; sequence: number; readVersions: number[] };
  serverInfo: {
    name: string;
    version: string;
    buildVersion?: string;
    os?: string;
    arch?: string;
    roots?: string[];
  };
  protocolVersion: string;
  sourceId: string;
  features: Features;
}
