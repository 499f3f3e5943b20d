// The files of an Ansible inventory that is a directory.
import { invalidRequest } from '#api/error';
import { filesAt } from './variable-files.ts';

const MAX_FILES = 1000;
/** The files that Ansible ignores. Its older releases also ignored `.ini`. */
const IGNORED =
  /^\.|^(group_vars|host_vars|vars_plugins)$|(~|\.(pyc|pyo|swp|bak|rpm|md|txt|rst|orig|cfg|retry))$/;

/** In the order that Ansible reads them, which is by name. */
export async function inventoryFilesIn(directory: string): Promise<string[]> {
  const files = await filesAt(directory, (entry) => !IGNORED.test(entry));
  if (files.length <= MAX_FILES) return files;
  throw invalidRequest(`${directory} has over ${MAX_FILES} files.`, 'Name the inventory itself.');
}
