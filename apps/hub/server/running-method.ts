import { rmSync, statfsSync } from 'node:fs';
import { join } from 'node:path';
import * as Type from 'typebox';
import { BUILD_VERSION } from '#hub/host/build';
import type { HubConfig } from '#hub/host/config';
import { readStateFile, writePrivateFile, writeStateFile } from '#hub/host/files';
import { actionUnavailable } from '#hub/refusals';
import type { SessionRegistry } from '#hub/sessions/registry';
import { method, type Methods, OptionalName } from './method.ts';

const Epoch = Type.Object({ bootId: OptionalName, opSeq: Type.Optional(Type.Integer()) });
const RunningParams = Type.Object({ fencingEpoch: Type.Optional(Epoch) });

export function runningMethod(
  config: HubConfig,
  sessions: SessionRegistry,
  processStartTime: string,
): Methods {
  return {
    'evener/host/running': method(RunningParams, ({ fencingEpoch = {} }, { caller }) => {
      if (!caller.isBridge) throw actionUnavailable('only a bridge may call evener/host/running');
      const isSaved = admitEpoch(join(config.stateRoot, 'fencing-epoch.json'), fencingEpoch);
      const healthy =
        isSaved &&
        hasUsableDisk(config) &&
        sessions.all().every(({ status }) => status !== 'restartRequired');
      return { buildRevision: BUILD_VERSION, healthy, processStartTime };
    }),
  };
}

/** False means that the epoch is acceptable but could not be saved. */
function admitEpoch(path: string, { bootId, opSeq = 0 }: Type.Static<typeof Epoch>): boolean {
  if (!bootId || opSeq < 1) {
    throw actionUnavailable('fencingEpoch needs a bootId and an opSeq of at least 1');
  }
  const seen = readStateFile<{ bootId: string; opSeq: number }>(path);
  if (seen?.bootId === bootId && opSeq < seen.opSeq) {
    throw actionUnavailable(`fencingEpoch is stale: this hub has seen opSeq ${seen.opSeq}`);
  }
  if (seen?.bootId === bootId && opSeq === seen.opSeq) return true;
  return succeeds(() => writeStateFile(path, { bootId, opSeq }));
}

function hasUsableDisk({ stateRoot, minFreeMib }: HubConfig): boolean {
  return succeeds(() => {
    const { bavail, bsize } = statfsSync(stateRoot);
    if (bavail * bsize < minFreeMib * 1024 * 1024) {
      throw new Error(`${stateRoot} has under ${minFreeMib} MiB free`);
    }
    const probe = join(stateRoot, 'write-probe');
    writePrivateFile(probe, '\n');
    rmSync(probe);
  });
}

/** The answer has no field for the cause of ill health, so it goes to the log. */
function succeeds(check: () => void): boolean {
  try {
    check();
    return true;
  } catch (error) {
    console.error(`unhealthy: ${(error as Error).message}`);
    return false;
  }
}
