/** A shorter match between two texts is more likely chance than the same passage. */
const MIN_OVERLAP = 32;

/** The length of the longest suffix of `earlier` that is a prefix of `later` (Knuth-Morris-Pratt). */
function overlap(earlier: string, later: string): number {
  const fallback = new Uint32Array(later.length + 1);
  const extend = (matched: number, character: string | undefined): number => {
    while (matched > 0 && later[matched] !== character) matched = fallback[matched] ?? 0;
    return later[matched] === character ? matched + 1 : 0;
  };
  for (let index = 1, matched = 0; index < later.length; index++) {
    fallback[index + 1] = matched = extend(matched, later[index]);
  }
  let matched = 0;
  for (let index = 0; index < earlier.length; index++) matched = extend(matched, earlier[index]);
  return matched;
}

/**
 * What follows in `current` after the end of `seen`, if `current` is a later window on the same
 * text. Its first line may be a notice of the cut.
 */
export function partAfterOverlap(seen: string, current: string): string | undefined {
  for (const kept of [current, current.slice(current.indexOf('\n') + 1)]) {
    const shared = overlap(seen, kept);
    if (shared >= MIN_OVERLAP) return kept.slice(shared);
  }
  return undefined;
}

/**
 * The part of `current` that someone who has seen `seen` has yet to see. Evener's hub drops the
 * start of long output and gives no offset, so the two are aligned by their content.
 */
export function unseenPart(seen: string, current: string): string {
  if (current.startsWith(seen)) return current.slice(seen.length);
  if (seen.startsWith(current)) return '';
  const added = partAfterOverlap(seen, current);
  if (added !== undefined) return added;
  const found = seen.length >= MIN_OVERLAP ? current.indexOf(seen) : -1;
  return found < 0 ? current : current.slice(found + seen.length);
}
