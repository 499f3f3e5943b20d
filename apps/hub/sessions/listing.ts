import { parseRef } from '#appwire/refs';
import { isLive, type Thread } from '#appwire/threads';

const DEFAULT_SAVED_ROWS = 100;

export interface ListFilter {
  limit?: number;
  searchTerm?: string;
  statuses?: string[];
}

/** Newest first. Without a limit: every live session, and the newest saved ones. */
export function listThreads(threads: Thread[], filter: ListFilter): Thread[] {
  const term = filter.searchTerm?.trim().toLowerCase() ?? '';
  const statuses = filter.statuses?.map((status) => status.toLowerCase()) ?? [];
  const matching = threads
    .filter(({ status }) => statuses.length === 0 || statuses.includes(status.type.toLowerCase()))
    .filter((thread) => searchedText(thread).some((text) => text.toLowerCase().includes(term)))
    .sort(newestFirst);
  if (filter.limit) return matching.slice(0, filter.limit);
  let saved = 0;
  return matching.filter(({ status }) => isLive(status.type) || ++saved <= DEFAULT_SAVED_ROWS);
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
