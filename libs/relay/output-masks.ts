// Masks keys in the pages of a tool's output, which are base64 and so hide them from a bridge.
import { MaskingStream, type Masker } from '#appwire/masker';
import { QUOTE } from '#appwire/json-tokens';
import type { Members } from '#appwire/members';
import { MAX_OUTPUT_PAGE_BYTES } from '#appwire/output';
import { encode, parseBounded, pick, shapeOf, small } from '#appwire/splice';
import type { Work } from '#appwire/work';

const PAGE = shapeOf({ data: 'data', totalBytes: 'totalBytes' });

export interface MaskedPageRead {
  /** What to ask the host for. */
  params: Members;
  /** Makes the caller's page of the host's answer. */
  mask(result: Buffer): Work<Buffer>;
}

/** A page may begin or end inside a key, so the host is asked for a margin on each side of it. */
export function maskedPageRead(masker: Masker, asked: Members): MaskedPageRead | undefined {
  if (masker.isEmpty) return undefined;
  const offset = Number(asked.get('offset') ?? 0);
  const maxBytes = Number(asked.get('maxBytes') ?? MAX_OUTPUT_PAGE_BYTES);
  const isValid = isWithin(offset, 0, Number.MAX_SAFE_INTEGER) && isWithin(maxBytes, 1);
  const margin = Math.min(masker.longestBytes, MAX_OUTPUT_PAGE_BYTES / 4);
  const before = isValid ? Math.min(offset, margin) : 0;
  const length = Math.min(isValid ? maxBytes : Infinity, MAX_OUTPUT_PAGE_BYTES - before - margin);
  const widened = { offset: offset - before, maxBytes: before + length + margin };
  return {
    // The hub is the one to refuse a bad range.
    params: isValid ? asked.with(widened) : asked,
    *mask(result) {
      const { data, totalBytes } = yield* pick(result, PAGE);
      const isPage = data?.[0] === QUOTE && data.length <= 2 * MAX_OUTPUT_PAGE_BYTES;
      const bytes = Buffer.from(isPage ? ((yield* parseBounded(data)) as string) : '', 'base64');
      const masked = new MaskingStream(() => masker).writeAll(bytes);
      const page = masked.toString('base64', before, before + length);
      return encode({ data: page, totalBytes: Number(small(totalBytes)) || 0 });
    },
  };
}

function isWithin(count: number, least: number, most = MAX_OUTPUT_PAGE_BYTES): boolean {
  return Number.isInteger(count) && count >= least && count <= most;
}
