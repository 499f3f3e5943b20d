import type { SSH_ROUTES } from '#api/routes/ssh';
import type { Handlers } from '#controller/rest/serve';
import type { Services } from '#controller/services';
import { getSshKey, rotateSshKey, rotationStatus } from '#fleet/key-rotation';
import { trustHost } from '#fleet/registry';
import { probeSsh } from '#fleet/ssh-probe';

export function sshHandlers({ fleet }: Services): Handlers<typeof SSH_ROUTES> {
  return {
    'POST /v1/hosts/{name}/trust': ({ actor, params, body, retryId }) =>
      trustHost(fleet, actor, { mutationId: retryId, ...body, ...params }),
    'POST /v1/ssh-probes': ({ actor, body }) => probeSsh(fleet, actor, body),
    'GET /v1/ssh-key': ({ actor }) => getSshKey(fleet, actor),
    'GET /v1/ssh-key/rotation': ({ actor }) => rotationStatus(fleet, actor),
    'POST /v1/ssh-key/rotation': ({ actor }) => rotateSshKey(fleet, actor),
  };
}
