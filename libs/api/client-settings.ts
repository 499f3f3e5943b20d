// The settings that Evener's clients keep at their hub. A client refuses a key that it does not know.
import { type Static, Type } from 'typebox';
import { CLOSED, patterned } from './common.ts';

const MAX_RULES = 1000;

const Revision = Type.Integer({ minimum: 0, maximum: Number.MAX_SAFE_INTEGER });
const Version = Type.Literal(1);
const Flag = Type.Boolean();
const Word = patterned(
  '^(?=.*\\S)[^\\p{Cc}\\p{Cs}]{1,256}$',
  'takes 1 to 256 characters, not all blank',
);

const Rule = Type.Object({ action: Word, chord: Type.Union([Word, Type.Null()]) }, CLOSED);

const KeybindingsConfig = Type.Object(
  { version: Version, rules: Type.Array(Rule, { maxItems: MAX_RULES }) },
  CLOSED,
);
export type KeybindingsConfig = Static<typeof KeybindingsConfig>;

export const KeybindingsPatch = Type.Object(
  { expectedRevision: Revision, config: KeybindingsConfig },
  CLOSED,
);

const CustomContent = Type.Object(
  {
    toolIntent: Flag,
    toolCalls: Flag,
    reasoning: Flag,
    expandByDefault: Flag,
    thinkingOpenByDefault: Type.Optional(Flag),
  },
  CLOSED,
);

const Content = Type.Refine(
  Type.Object(
    {
      kind: Type.Enum(['preset', 'custom']),
      level: Type.Optional(Type.Enum(['chat', 'intent', 'tools', 'activity', 'full'])),
      custom: Type.Optional(CustomContent),
    },
    CLOSED,
  ),
  ({ kind, level, custom }) => Boolean(kind === 'preset' ? level && !custom : custom && !level),
  () => 'takes only level with the kind preset, and only custom with the kind custom',
);

const Advanced = Type.Object(
  {
    roundTimings: Flag,
    tokenCounts: Flag,
    estimatedCost: Flag,
    systemEvents: Flag,
    promptEvents: Flag,
    hookExits: Type.Enum(['none', 'successful', 'all']),
  },
  CLOSED,
);

const DisplayConfig = Type.Object(
  { version: Version, content: Content, advanced: Advanced },
  CLOSED,
);
export type DisplayConfig = Static<typeof DisplayConfig>;

export const DisplayPatch = Type.Object(
  { layout: Type.Enum(['desktop', 'mobile']), expectedRevision: Revision, config: DisplayConfig },
  CLOSED,
);
