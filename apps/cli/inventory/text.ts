import { MAX_INVENTORY_BYTES } from '#api/constants';
import { readStdin, readTextFile } from '#cli/terminal/input';
import { lineAt } from '#inventory/formats/reading';
import { mistakeAt } from '#inventory/problems';

export const STDIN = '-';
export const SAVE_AS_UTF8 = 'Save the file as UTF-8 text; in a spreadsheet, as "CSV UTF-8".';

export function nameOf(file: string): string {
  return file === STDIN ? 'stdin' : file;
}

export async function readInventoryText(file: string): Promise<string> {
  const maxKib = MAX_INVENTORY_BYTES / 1024;
  const text = await (file === STDIN ? readStdin(maxKib) : readTextFile(file, maxKib));
  if (!text.includes('\0')) return text.replace(/^\uFEFF/, '');
  const place = `${nameOf(file)}:${lineAt(text, text.indexOf('\0'))}`;
  throw mistakeAt(place, 'This is UTF-16, or not text at all.', SAVE_AS_UTF8);
}
