import { Type } from 'typebox';
import type { Services } from '#controller/services';
import manifest from '#package' with { type: 'json' };
import { targetVersion } from '#releases/releases';
import { answered, type Methods, refused } from './method.ts';

/** A hub updates or restarts itself when asked. Through Drover, only a confirmed plan replaces one. */
export function updateMethods({ db }: Services): Methods {
  const needsPlan = refused(
    'Drover replaces a hub only by a confirmed plan.',
    'Call evener/host/plan and evener/host/deploy, or run `drover host deploy NAME`.',
  );
  return {
    'evener/upgrade': needsPlan,
    'evener/update/apply': needsPlan,
    // A client means the hub that it is connected to. A host's hub restarts under that host's gate.
    'evener/hub/restart': refused(
      'Drover does not restart itself, and restarts a hub only when its host is named.',
      'Call evener/host/restart, or run `drover host restart NAME`.',
    ),
    'evener/update/check': answered(Type.Object({}), async () => {
      const target = (await targetVersion(db)) ?? '';
      return {
        channel: 'drover',
        buildChannel: 'drover',
        currentVersion: manifest.version,
        currentCommit: '',
        latestTag: target,
        latestCommit: '',
        updateAvailable: false,
        applicable: false,
      };
    }),
  };
}
