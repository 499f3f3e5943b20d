import type { ExportFormat } from '#api/shares';
import { pathOf } from '#client/routes';
import { readFile } from '#console/api/client.ts';

const EXPORT_TIMEOUT_MS = 15 * 60_000;
const KEEP_FILE_MS = 60_000;

/** Saves an export once it is whole. */
export async function downloadExport(
  ref: string,
  format: ExportFormat,
  secret?: string,
): Promise<void> {
  const path = pathOf('GET /v1/sessions/{ref}/export', { params: { ref }, query: { format } });
  const file = await readFile(path, { bearer: secret, timeoutMs: EXPORT_TIMEOUT_MS });
  saveFile(file, `${ref.replace(':', '-')}.${format === 'json' ? 'json' : 'md'}`);
}

export function saveFile(file: Blob, name: string): void {
  const link = document.createElement('a');
  link.href = URL.createObjectURL(file);
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), KEEP_FILE_MS);
}
