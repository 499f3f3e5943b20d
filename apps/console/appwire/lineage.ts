import type { Snapshot } from '#appwire/threads';

/** Which history a read, a page or a notification belongs to. */
export interface Lineage {
  bootGeneration?: string;
  epoch?: number;
  snapshot?: Snapshot;
}

/** `older` is ignored. `other` means that the held history must be replaced. */
export type LineageOrder = 'same' | 'older' | 'other';

const BOOT = /^(\d+)(@.+)?$/;

function compareBoots(held: string | undefined, given: string | undefined): LineageOrder {
  if (held === given) return 'same';
  const [, heldCount, heldOwner] = BOOT.exec(held ?? '') ?? [];
  const [, givenCount, givenOwner] = BOOT.exec(given ?? '') ?? [];
  return heldOwner === givenOwner && Number(givenCount) < Number(heldCount) ? 'older' : 'other';
}

/** Compares by boot first, then by epoch, then by incarnation. */
export function compareLineage(held: Lineage, given: Lineage): LineageOrder {
  const boots = compareBoots(held.bootGeneration, given.bootGeneration);
  if (boots !== 'same') return boots;
  const epochsAhead = (given.epoch ?? 0) - (held.epoch ?? 0);
  if (epochsAhead !== 0) return epochsAhead < 0 ? 'older' : 'other';
  return held.snapshot?.incarnation === given.snapshot?.incarnation ? 'same' : 'other';
}

export function isShorter(held: Lineage, given: Lineage): boolean {
  return (given.snapshot?.length ?? 0) < (held.snapshot?.length ?? 0);
}
