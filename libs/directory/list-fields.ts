// Evener puts a session's project and its count of subagents in `thread/list`, and not in a read.
import { isObject, type JsonObject } from '#appwire/protocol';

/** `read`, with what it lacks of those fields taken from `listed`. */
export function withListFields(read: JsonObject, listed: unknown): JsonObject {
  if (!isObject(listed)) return read;
  const merged = { ...read };
  for (const field of ['projectId', 'projectPath']) merged[field] ||= listed[field];
  // A clear gives the session a new id, and ends its subagents.
  if (read.id === listed.id && isObject(read.evener) && isObject(listed.evener)) {
    merged.evener = { ...read.evener, subagents: read.evener.subagents ?? listed.evener.subagents };
  }
  return merged;
}

/** It has a directory, so a list may say which project that belongs to. */
export function lacksProject({ cwd, projectId }: JsonObject): boolean {
  return Boolean(cwd) && !projectId;
}
