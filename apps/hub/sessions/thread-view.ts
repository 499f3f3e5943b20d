import { LOCAL_SOURCE } from '#appwire/protocol';
import { formatRef } from '#appwire/refs';
import {
  isLive,
  type Thread,
  type ThreadCapabilities,
  type ThreadStatusType,
} from '#appwire/threads';
import type { SessionRecord, SessionSummary } from '#hub/history/session-files';
import { BUILD_VERSION } from '#hub/host/build';

export interface SessionFacts {
  id: string;
  record: SessionRecord;
  summary: SessionSummary;
  status: ThreadStatusType;
  activeTurnId?: string;
}

export function threadOf({ id, record, summary, status, activeTurnId }: SessionFacts): Thread {
  return {
    id,
    sessionId: id,
    name: record.name,
    preview: summary.preview,
    ephemeral: false,
    modelProvider: record.harness,
    createdAt: Math.floor(record.createdAt / 1000),
    updatedAt: Math.floor(Math.max(record.createdAt, summary.updatedAt) / 1000),
    status: { type: status },
    cwd: record.cwd,
    cliVersion: BUILD_VERSION,
    source: LOCAL_SOURCE,
    evener: {
      ref: formatRef(LOCAL_SOURCE, id),
      // Only thread/clear would make a new instance, and this hub does not serve it.
      instanceId: id,
      turnCount: summary.turnCount,
      activeTurnId,
      capabilities: capabilitiesOf(status),
      queue: { revision: 0 },
    },
  };
}

export function capabilitiesOf(status: ThreadStatusType): ThreadCapabilities {
  return {
    send: status !== 'active' && status !== 'restartRequired',
    interrupt: status === 'active',
    shutdown: isLive(status),
    rename: true,
    pageBefore: true,
    steer: false,
    compact: false,
    clear: false,
    forkFromTurn: false,
    changeModel: false,
    changeVisionModel: false,
    queue: false,
    goal: false,
    sharedNotes: false,
  };
}
