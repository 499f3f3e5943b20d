import { type Static, Type } from 'typebox';
import { CLOSED } from './common.ts';
import { HostEntry, MAX_HOSTS, MAX_JUMPS } from './hosts.ts';
import { LabelSet, Selector, SelectorFilter } from './label-schemas.ts';

/** An import holds the registry's lock, and other edits wait for it. */
export const MAX_CHANGES = 2000;

const text = (description: string) => Type.Optional(Type.String({ description }));

const loginFields = {
  address: HostEntry.properties.address,
  user: HostEntry.properties.user,
  hostKey: text('The host key to expect: a SHA256:… fingerprint or a public key line'),
  key: text("The name of its login key in keys. Empty selects Drover's own key."),
  uploadedKey: Type.Optional(
    Type.Boolean({ description: 'Marks a login whose key an export had to leave out' }),
  ),
};

export const InventoryLogin = Type.Object(loginFields, CLOSED);
export type InventoryLogin = Static<typeof InventoryLogin>;

export const InventoryHost = Type.Object(
  {
    name: Type.String(),
    ...HostEntry.properties,
    ...loginFields,
    jumps: Type.Optional(Type.Array(InventoryLogin, { maxItems: MAX_JUMPS })),
    labels: Type.Optional(LabelSet),
    source: Type.Optional(
      Type.String({ maxLength: 4096, description: 'Where messages say that it came from' }),
    ),
  },
  { ...CLOSED, description: 'Absent fields keep their value; empty ones are cleared.' },
);
export type InventoryHost = Static<typeof InventoryHost>;

const hosts = Type.Array(InventoryHost, { maxItems: MAX_HOSTS });

export const Inventory = Type.Object({ hosts });
export type Inventory = Static<typeof Inventory>;

export const InventoryQuery = Type.Object({ selector: Type.Optional(SelectorFilter) }, CLOSED);

const InventoryKey = Type.Object(
  {
    privateKey: text('Unencrypted. An import needs it for the keys that its plan lists.'),
    publicKey: text('Enough for a plan, and for a key that is stored already'),
  },
  CLOSED,
);

const planFields = {
  hosts,
  keys: Type.Optional(Type.Record(Type.String(), InventoryKey, { maxProperties: MAX_HOSTS })),
  ownedLabels: Type.Optional(
    Type.Array(Type.String(), {
      maxItems: 256,
      description:
        "Keys, or prefixes that end in *, which go if a host's labels lack them. Default: *",
    }),
  ),
  prune: Type.Optional(Type.Boolean({ description: 'Also remove the hosts that are not listed' })),
  pruneSelector: Type.Optional(Selector),
  keep: Type.Optional(
    Type.Array(Type.String(), { maxItems: MAX_HOSTS, description: 'Names that are never pruned' }),
  ),
};

export const ImportPlanBody = Type.Object(planFields, CLOSED);
export type ImportPlanBody = Static<typeof ImportPlanBody>;

export const ImportBody = Type.Object(
  { ...planFields, digest: Type.String({ description: 'From the plan that was agreed to' }) },
  CLOSED,
);
export type ImportBody = Static<typeof ImportBody>;

export const HostChange = Type.Object({
  host: Type.String(),
  action: Type.Enum(['add', 'update', 'label', 'remove'], {
    description: 'update moves the generation. label changes only labels, and drops no link.',
  }),
  fields: Type.Array(
    Type.Object({
      field: Type.String(),
      from: Type.Optional(Type.String()),
      to: Type.Optional(Type.String()),
    }),
  ),
  detaches: Type.Boolean({ description: 'It is attached now, and the change ends that' }),
});
export type HostChange = Static<typeof HostChange>;

export const ImportPlan = Type.Object({
  digest: Type.String({ description: 'Stands for exactly these changes' }),
  changes: Type.Array(HostChange),
  unchanged: Type.Integer(),
  keys: Type.Array(Type.String(), { description: 'The keys that would be stored' }),
  warnings: Type.Array(Type.String()),
});
export type ImportPlan = Static<typeof ImportPlan>;

export const ImportResult = Type.Object({
  ...ImportPlan.properties,
  remnants: Type.Array(Type.Object({ host: Type.String(), remnantId: Type.String() }), {
    description: 'Changes that stand, but whose teardown is not confirmed',
  }),
});
export type ImportResult = Static<typeof ImportResult>;
