import type { AppWireClient } from '#appwire/client';
import { LOCAL_SOURCE } from '#appwire/protocol';
import { formatRef, parseRef } from '#appwire/refs';
import type { Thread } from '#appwire/threads';

const LIST_TIMEOUT_MS = 15_000;

/** The refs of the sessions in which a turn runs. Drover's own table can be half a minute behind. */
export async function listRunningTurns(client: AppWireClient, host: string): Promise<string[]> {
  const params = { sourceIds: [LOCAL_SOURCE], includeSubagents: true };
  const answer = await client.request<{ data?: (Partial<Thread> | null)[] } | null>(
    'thread/list',
    params,
    LIST_TIMEOUT_MS,
  );
  return (Array.isArray(answer?.data) ? answer.data : [])
    .filter((thread) => thread?.status?.type === 'active')
    .map((thread) => formatRef(host, parseRef(thread?.evener?.ref)?.id.slice(0, 256) ?? 'unknown'));
}
