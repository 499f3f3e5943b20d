import type { OverlayItem, Snapshot, ThreadItem } from '#appwire/threads';

const CONTENT_BITS = {
  includeConversation: 1,
  includeThinking: 2,
  includeToolCalls: 4,
  includeToolCallIntents: 8,
  includeSystemMessages: 16,
  includeDiagnostics: 32,
} as const;

type ContentFlag = keyof typeof CONTENT_BITS;

/** Which kinds of content a client has excluded, as a bit mask. */
export type Excluded = number;
export const FULL_CONTENT: Excluded = 0;

const FLAG_FOR_TYPE: Record<string, ContentFlag> = {
  userMessage: 'includeConversation',
  agentMessage: 'includeConversation',
  reasoning: 'includeThinking',
};

const INTENT_FIELDS = new Set([
  'type',
  'id',
  'transcriptKey',
  'position',
  'turnId',
  'transcriptEntryIndex',
  'toolName',
  'callId',
  'description',
  'status',
  'startedAt',
  'completedAt',
  'version',
  'roundId',
  'completedAtEntry',
]);

export function excludedBy(flags: Partial<Record<ContentFlag, boolean>>): Excluded {
  return Object.entries(CONTENT_BITS)
    .filter(([flag]) => flags[flag as ContentFlag] === false)
    .reduce((bits, [, bit]) => bits | bit, FULL_CONTENT);
}

export function includes(excluded: Excluded, flag: ContentFlag): boolean {
  return (excluded & CONTENT_BITS[flag]) === 0;
}

/** What the selection shows of an item, if anything. */
export function selectItem(item: ThreadItem, excluded: Excluded): ThreadItem | undefined {
  if (item.type !== 'commandExecution') {
    const flag = FLAG_FOR_TYPE[item.type] ?? 'includeSystemMessages';
    return includes(excluded, flag) ? item : undefined;
  }
  const withIntent = includes(excluded, 'includeToolCallIntents');
  if (includes(excluded, 'includeToolCalls')) {
    return withIntent ? item : { ...item, description: undefined };
  }
  if (!withIntent || !item.description) return undefined;
  const kept = Object.entries(item).filter(([field]) => INTENT_FIELDS.has(field));
  return { ...Object.fromEntries(kept), type: item.type, id: item.id };
}

export function selectOverlay(overlay: OverlayItem, excluded: Excluded): OverlayItem | undefined {
  const item = selectItem(overlay.item, excluded);
  return item && { ...overlay, item };
}

/** Each content selection gets its own incarnation, so that clients never merge pages from two of them. */
export function selectSnapshot(snapshot: Snapshot, excluded: Excluded): Snapshot {
  if (excluded === FULL_CONTENT) return snapshot;
  const original = Buffer.from(snapshot.incarnation).toString('base64url');
  return { ...snapshot, incarnation: `content1:${excluded.toString(16)}:${original}` };
}
