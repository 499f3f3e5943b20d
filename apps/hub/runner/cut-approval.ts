import { clip } from '#hub/history/text';
import type { PendingApproval } from './protocol.ts';

const MAX_FIELD_BYTES = 4 * 1024;

/** Truncates a request to fit in a row of a list, and marks it if anything was left out. */
export function cutApproval<Request extends PendingApproval>(request: Request): Request {
  const cut = { ...request };
  for (const field of ['command', 'deniedPath', 'outputSoFar'] as const) {
    const text = request[field];
    if (text === undefined || Buffer.byteLength(text) <= MAX_FIELD_BYTES) continue;
    cut[field] = clip(text, MAX_FIELD_BYTES);
    cut.drover = { ...request.drover, isCut: true };
  }
  return cut;
}

/** A session process from 0.1.0 truncates a request and discards the rest, so that request can only be denied. */
export function markIfRestIsLost(request: PendingApproval): PendingApproval {
  const shown = `${request.command}${request.deniedPath}${request.outputSoFar}`;
  if (request.drover || !/ more bytes are not shown\]|is too large to show\]/.test(shown)) {
    return request;
  }
  const denyOnlyReason =
    "This session's process is from an older build, which kept only a part of the request.";
  return { ...request, drover: { denyOnlyReason } };
}
