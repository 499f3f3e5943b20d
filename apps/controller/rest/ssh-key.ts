import { SshKey, SshKeyRotation } from '#api/hosts';
import type { Services } from '#controller/services';
import { getSshKey, rotateSshKey, rotationStatus } from '#fleet/key-rotation';
import { type Api, described } from './api.ts';

export function sshKeyRoutes(api: Api, { fleet }: Pick<Services, 'fleet'>): void {
  api.get(
    '/ssh-key',
    {
      schema: {
        ...described('getSshKey', "The public half of Drover's own key", 'read'),
        response: { 200: SshKey },
      },
    },
    ({ actor }) => getSshKey(fleet, actor),
  );

  api.get(
    '/ssh-key/rotation',
    {
      schema: {
        ...described('getSshKeyRotation', 'How far the latest rotation has come', 'read'),
        response: { 200: SshKeyRotation },
      },
    },
    ({ actor }) => rotationStatus(fleet, actor),
  );

  api.post(
    '/ssh-key/rotation',
    {
      schema: {
        ...described(
          'rotateSshKey',
          'Move every host to a new key, or resume doing so',
          'admin',
          'whole fleet',
        ),
        response: { 202: SshKeyRotation },
      },
    },
    async ({ actor }, reply) => reply.code(202).send(await rotateSshKey(fleet, actor)),
  );
}
