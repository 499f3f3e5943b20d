import { parseRef } from '#appwire/refs';
import { isLive, type Thread } from '#appwire/threads';

const DEFAULT_LIMIT = 100;

export interface ListFilter {
  limit?: number;
  searchTerm?: string;
  statuses?: string[];
}

/** Newest first. As in Evener, live sessions count within the default limit, and none is left out. */
export function listThreads(threads: Thread[], filter: ListFilter): Thread[] {
  const term = filter.searchTerm?.trim().toLowerCase() ?? '';
  const statuses = filter.statuses?.map((status) => status.toLowerCase()) ?? [];
  const matching = threads
    .filter(({ status }) => statuses.length === 0 || statuses.includes(status.type.toLowerCase()))
    .filter((thread) => searchedText(thread).some((text) => text.toLowerCase().includes(term)))
    .sort(newestFirst);
  if (filter.limit) return matching.slice(0, filter.limit);
  return matching.filter(({ status }, index) => index < DEFAULT_LIMIT || isLive(status.type));
}

function searchedText({ id, evener, name = '', preview, cwd, modelProvider }: Thread): string[] {
  return [id, parseRef(evener.ref)?.id ?? '', name, preview, cwd, modelProvider];
}

function newestFirst(a: Thread, b: Thread): number {
  const title = (thread: Thread): string => thread.name || thread.preview || thread.id;
  return (
    b.updatedAt - a.updatedAt ||
    b.createdAt - a.createdAt ||
    title(a).localeCompare(title(b)) ||
    a.id.localeCompare(b.id)
  );
}
