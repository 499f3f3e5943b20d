import type { ExportFormat } from '#api/shares';
import { send, Unreachable, urlOf } from '#console/api/client.ts';

const EXPORT_TIMEOUT_MS = 15 * 60_000;
const KEEP_FILE_MS = 60_000;

/** Saves an export once it is whole. A link would save a refusal too, and cannot send a secret. */
export async function downloadExport(
  ref: string,
  format: ExportFormat,
  secret?: string,
): Promise<void> {
  const url = urlOf('GET /v1/sessions/{ref}/export', { params: { ref }, query: { format } });
  const response = await send(url, {
    headers: secret ? { authorization: `Bearer ${secret}` } : {},
    signal: AbortSignal.timeout(EXPORT_TIMEOUT_MS),
  });
  const file = await response.blob().catch(() => Promise.reject(new Unreachable()));
  saveFile(file, `${ref.replace(':', '-')}.${format === 'json' ? 'json' : 'md'}`);
}

export function saveFile(file: Blob, name: string): void {
  const link = document.createElement('a');
  link.href = URL.createObjectURL(file);
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), KEEP_FILE_MS);
}
