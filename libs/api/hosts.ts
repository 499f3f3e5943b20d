import { type Static, Type } from 'typebox';
import { CLOSED, ClientId, failure, Timestamp } from './common.ts';
import { Cordon } from './cordons.ts';
import { LabelSet, SelectorFilter } from './label-schemas.ts';
import { NextCursor, pageFields } from './pages.ts';

const text = (description: string) => Type.Optional(Type.String({ description }));

const entryFields = {
  address: Type.String({ description: '[user@]host[:port], [v6]:port or ssh://…' }),
  user: text('The login, unless the address has one'),
  keyPath: text('A private key on the replica that takes this call; read once and sealed'),
  evenerPath: text("The hub's binary on the host"),
  configPath: text('hub.toml on the host; goes with addr'),
  addr: text('Where a hub that Drover starts listens; goes with configPath'),
  roots: Type.Optional(Type.Array(Type.String(), { description: 'Project directories' })),
};

/** AppWire's description of a host, without its name. */
export const HostEntry = Type.Object(entryFields);
export type HostEntry = Static<typeof HostEntry>;

export const MAX_HOSTS = 10_000;
export const MAX_JUMPS = 8;

const keyFields = {
  privateKey: text("A private key's text, sealed on arrival. Empty selects Drover's own key."),
  passphrase: text('Opens an encrypted key; not kept'),
  hostKey: text('The host key to expect: a SHA256:… fingerprint or a public key line'),
};

const loginFields = { address: entryFields.address, user: entryFields.user };

export const Jump = Type.Object(
  { ...loginFields, ...keyFields },
  { ...CLOSED, description: 'One that the host already has keeps a key or pin that is left out.' },
);
export type Jump = Static<typeof Jump>;

const accessFields = {
  ...keyFields,
  jumps: Type.Optional(
    Type.Array(Jump, { maxItems: MAX_JUMPS, description: 'Jump hosts, first hop first' }),
  ),
};

const JumpView = Type.Object({
  ...loginFields,
  hostKey: text('The pinned fingerprint'),
  usesDroverKey: Type.Boolean(),
});

/** What Drover takes beyond AppWire's entry. */
export const HostAccess = Type.Object(accessFields);
export type HostAccess = Static<typeof HostAccess>;

const pairFields = { generation: Type.Integer(), incarnationId: Type.String() };

const hostRowFields = {
  name: Type.String(),
  ...entryFields,
  origin: Type.String(),
  ...pairFields,
  attached: Type.Boolean(),
  serverName: Type.Optional(Type.String()),
  serverVersion: Type.Optional(Type.String()),
  hubVersion: text('The running build, as last seen'),
  os: Type.Optional(Type.String()),
  arch: Type.Optional(Type.String()),
  lastAttachError: Type.Optional(Type.String()),
  midAttach: Type.Boolean(),
  removed: Type.Boolean(),
  retainedRows: Type.Optional(Type.Integer({ description: 'Sessions kept of a removed host' })),
  rowsTruncated: Type.Optional(Type.Boolean()),
  openRemnantId: Type.Optional(Type.String()),
  escalationAgeSec: Type.Optional(Type.Integer()),
};

export const HOST_STATES = ['new', 'online', 'offline', 'blocked', 'detached', 'removed'] as const;

export const HostView = Type.Object({
  ...hostRowFields,
  state: Type.Enum(HOST_STATES, {
    description: 'new: never attached. blocked: a key was refused, and Drover stopped retrying.',
  }),
  isDefault: Type.Boolean(),
  labels: LabelSet,
  cordons: Type.Optional(Type.Array(Cordon, { description: 'Absent if it takes new sessions' })),
  hostKey: text('The pinned fingerprint'),
  usesDroverKey: Type.Boolean(),
  jumps: Type.Optional(Type.Array(JumpView, { description: 'First hop first' })),
  lastSeenAt: Type.Optional(Timestamp),
  watcher: text('The replica that watches this host'),
  operationId: text('The unfinished operation that holds this host'),
});
export type HostView = Static<typeof HostView>;

export const HostQuery = Type.Object(
  { selector: Type.Optional(SelectorFilter), ...pageFields },
  CLOSED,
);

export const HostList = Type.Object({ hosts: Type.Array(HostView), nextCursor: NextCursor });
export type HostList = Static<typeof HostList>;

export const HostParams = Type.Object({ name: Type.String() });

export const AddHostBody = Type.Object(
  {
    name: Type.String(),
    ...entryFields,
    ...accessFields,
    labels: Type.Optional(LabelSet),
    mutationId: Type.Optional(ClientId),
  },
  CLOSED,
);
export type AddHostBody = Static<typeof AddHostBody>;

const guardFields = {
  mutationId: Type.Optional(ClientId),
  expectedGeneration: Type.Optional(Type.Integer({ minimum: 1 })),
  expectedIncarnationId: Type.Optional(Type.String({ minLength: 1 })),
};

const keepKeys = Type.Optional(
  Type.Boolean({
    description: "Leave the pushed keys and Drover's own on the machine that it leaves",
  }),
);

const reattach = Type.Optional(
  Type.Boolean({
    description: 'Attach it again if it was online, offline or blocked. That needs hosts:operate.',
  }),
);

export const UpdateHostBody = Type.Object(
  {
    ...entryFields,
    address: Type.Optional(entryFields.address),
    ...accessFields,
    ...guardFields,
    keepKeys,
    reattach,
  },
  {
    ...CLOSED,
    description:
      'Absent fields keep their value; empty ones are cleared. A pin can only be replaced.',
  },
);
export type UpdateHostBody = Static<typeof UpdateHostBody>;

export const TrustHostBody = Type.Object(
  {
    hostKey: Type.String({ description: 'A SHA256:… fingerprint or a public key line' }),
    jump: text("The address of the jump host whose key this is, if it is not the host's"),
    ...guardFields,
    reattach,
  },
  CLOSED,
);
export type TrustHostBody = Static<typeof TrustHostBody>;

export const SshProbeBody = Type.Object(
  {
    name: Type.String({ maxLength: 255, description: 'What messages call it' }),
    asHost: text("Use this host's jump hosts and login key, in place of those that are left out"),
    ...loginFields,
    ...accessFields,
  },
  { ...CLOSED, description: 'Each jump needs its hostKey. Nothing is kept.' },
);
export type SshProbeBody = Static<typeof SshProbeBody>;

export const SshProbe = Type.Object({
  hostKey: Type.String({ description: 'The fingerprint that the host presents' }),
  login: Type.Enum(['accepted', 'refused', 'untried'], {
    description: 'untried: no hostKey was given.',
  }),
  trustOnFirstUse: Type.Boolean({ description: 'Whether a key that nobody checked may be pinned' }),
});
export type SshProbe = Static<typeof SshProbe>;

export const RemoveHostQuery = Type.Object(
  {
    ...guardFields,
    uninstall: Type.Optional(
      Type.Boolean({ description: 'Also stop the hub and delete what Drover installed' }),
    ),
    keepKeys,
  },
  CLOSED,
);
export type RemoveHostQuery = Static<typeof RemoveHostQuery>;

export const AttachResult = Type.Object({
  attached: Type.Boolean(),
  host: Type.String(),
  serverName: Type.Optional(Type.String()),
  serverVersion: Type.Optional(Type.String()),
  protocolVersion: Type.String(),
  hubVersion: Type.Optional(Type.String()),
  os: Type.String(),
  arch: Type.String(),
  features: Type.Record(Type.String(), Type.Boolean()),
});
export type AttachResult = Static<typeof AttachResult>;

export const HostMutation = Type.Object({
  outcome: Type.Enum(['committed', 'committed-with-teardown-failure', 'ambiguous'], {
    description: 'ambiguous: an add without a mutationId found the same entry already there.',
  }),
  host: HostView,
  remnantId: Type.Optional(Type.String()),
  warning: Type.Optional(Type.String({ description: 'What is left on a machine, and why' })),
  attachResult: Type.Optional(AttachResult),
  attachError: failure('Why `reattach` failed. The edit is saved all the same.'),
});
export type HostMutation = Static<typeof HostMutation>;

export const FleetStatus = Type.Object({
  hosts: Type.Record(Type.String(), Type.Integer(), { description: 'How many are in each state' }),
  targetRelease: Type.Optional(Type.String()),
  unfinishedOperations: Type.Integer(),
  openRemnants: Type.Integer(),
});
export type FleetStatus = Static<typeof FleetStatus>;

export const DefaultHost = Type.Object({ name: Type.Optional(Type.String()) });
export type DefaultHost = Static<typeof DefaultHost>;

export const SshKey = Type.Object({
  publicKey: Type.String({ description: 'A line for authorized_keys' }),
});
export type SshKey = Static<typeof SshKey>;

export const SshKeyRotation = Type.Object({
  publicKey: Type.String({ description: 'The newest key' }),
  finished: Type.Boolean({ description: 'No host needs an older key, and Drover holds none' }),
  waiting: Type.Integer({ description: 'Hosts that are being moved, or are about to be' }),
  stuck: Type.Array(Type.Object({ host: Type.String(), reason: Type.String() }), {
    description: 'Hosts whose last attempt failed. Drover keeps the key that they accept.',
  }),
});
export type SshKeyRotation = Static<typeof SshKeyRotation>;

export const RemnantView = Type.Object({
  id: Type.String(),
  host: Type.String(),
  seam: Type.Enum(['update-host', 'remove-host']),
  uninstall: Type.Boolean(),
  providers: Type.Optional(
    Type.Array(Type.String(), { description: 'Those whose pushed keys are still on the machine' }),
  ),
  formerAddress: Type.Optional(
    Type.String({ description: 'Where the host pointed before. Such a remnant blocks nothing.' }),
  ),
  state: Type.Enum(['open', 'cleared', 'recovered']),
  reason: Type.String({ description: 'What has not been confirmed' }),
  createdAt: Timestamp,
  clearedAt: Type.Optional(Timestamp),
  escalationAgeSec: Type.Optional(Type.Integer()),
});
export type RemnantView = Static<typeof RemnantView>;

export const RemnantList = Type.Object({
  remnants: Type.Array(RemnantView),
  nextCursor: NextCursor,
});
export type RemnantList = Static<typeof RemnantList>;

export const RemnantRetry = Type.Object({
  outcome: Type.Enum(['teardown-complete', 'already-cleared', 'committed-with-teardown-failure']),
  remnant: RemnantView,
  host: HostView,
});
export type RemnantRetry = Static<typeof RemnantRetry>;

export const ATTESTATION_STATEMENT = 'teardown-verified-absent';

export const Attestation = Type.Object({
  operator: Type.String({ description: 'Who checked' }),
  statement: Type.String({ description: `Exactly "${ATTESTATION_STATEMENT}"` }),
  observedAt: Timestamp,
});
export type Attestation = Static<typeof Attestation>;
