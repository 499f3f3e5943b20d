import type { SSH_ROUTES } from '#api/routes/ssh';
import type { Handlers } from '#controller/rest/serve';
import type { Services } from '#controller/services';
import { reattachIfAsked } from '#deploys/reattach';
import { trustHost } from '#hosts/registry';
import { probeSsh } from '#hosts/ssh-probe';
import { getSshKey, rotateSshKey, rotationStatus } from '#ssh-keys/rotation';

export function sshHandlers(services: Services): Handlers<typeof SSH_ROUTES> {
  return {
    'POST /v1/hosts/{name}/trust': async ({ actor, params, body, retryId }) => {
      const update = await trustHost(services, actor, { mutationId: retryId, ...body, ...params });
      return reattachIfAsked(services, actor, update, body);
    },
    'POST /v1/ssh-probes': ({ actor, body }) => probeSsh(services, actor, body),
    'GET /v1/ssh-key': ({ actor }) => getSshKey(services, actor),
    'GET /v1/ssh-key/rotation': ({ actor }) => rotationStatus(services, actor),
    'POST /v1/ssh-key/rotation': ({ actor }) => rotateSshKey(services, actor),
  };
}
