import { isAbsolute, resolve } from 'node:path';
import * as Type from 'typebox';
import { invalidParams } from '#hub/refusals';
import type { HostedSession } from '#hub/sessions/hosted-session';
import { projectKeyOf } from '#hub/sessions/project';
import type { SessionRegistry } from '#hub/sessions/registry';
import { method, type Methods, Name, OptionalName, Path } from './method.ts';
import { checkSource, idToChange } from './targets.ts';

/** The result must have this field, and this hub has no navigation to invalidate. */
const NO_NAVIGATION = { generation_id: '', targets: [] };

const ProjectParams = Type.Object({ key: Name, workingDir: Path, source: OptionalName });

/** These delete sessions' histories, and never anything in a working directory. */
export function deleteMethods(sessions: SessionRegistry): Methods {
  const deleteEach = async (targets: HostedSession[]): Promise<object> => {
    const deleted: string[] = [];
    const skipped: { id: string; reason: string }[] = [];
    for (const session of targets) {
      const { id } = session;
      try {
        if (await sessions.delete(session)) deleted.push(id);
        else skipped.push({ id, reason: 'the session is live; shut it down first' });
      } catch (error) {
        skipped.push({ id, reason: (error as Error).message });
      }
    }
    return { deleted, skipped, navigation: NO_NAVIGATION };
  };

  return {
    // Deleting what is already gone succeeds, so a lost answer can be asked for again.
    'evener/session/delete': method(Type.Object({ ref: Name }), (params) => {
      const session = sessions.find(idToChange(params));
      return deleteEach(session ? [session] : []);
    }),

    'evener/project/delete': method(ProjectParams, ({ key, workingDir, source }, { caller }) => {
      checkSource(source, caller);
      const cwd = resolve(workingDir);
      if (!isAbsolute(workingDir) || projectKeyOf(cwd) !== key) {
        throw invalidParams("key and workingDir must be one session's projectId and projectPath");
      }
      return deleteEach(sessions.all().filter(({ record }) => record.cwd === cwd));
    }),
  };
}
