import { Type } from 'typebox';
import { approvePairing, cancelPairing, invite, pairMobile, readPairing } from '#access/pairing';
import { DisplayPatch, KeybindingsPatch } from '#api/client-settings';
import type { Services } from '#controller/services';
import { onTheWire } from '#navigation/client-settings';
import { answered, type Method, type Methods } from './method.ts';

const NoParams = Type.Object({});
const Text = Type.String({ maxLength: 1024 });
const Invitation = Type.Object({ invitation: Text });

function inOrder(method: Method): Method {
  return { ...method, orderKey: () => 'client settings' };
}

function settingsMethods({ clientSettings }: Services): Methods {
  const methods: Methods = {
    'evener/settings/keybindings/get': answered(NoParams, async (actor) =>
      onTheWire('keybindings', await clientSettings.get(actor, 'keybindings')),
    ),
    'evener/settings/keybindings/patch': answered(KeybindingsPatch, async (actor, patch) =>
      onTheWire('keybindings', await clientSettings.patch(actor, 'keybindings', patch)),
    ),
    'evener/settings/transcriptDisplay/get': answered(NoParams, async (actor) => ({
      desktop: await clientSettings.get(actor, 'desktop'),
      mobile: await clientSettings.get(actor, 'mobile'),
    })),
    'evener/settings/transcriptDisplay/patch': answered(DisplayPatch, async (actor, patch) =>
      onTheWire(patch.layout, await clientSettings.patch(actor, patch.layout, patch)),
    ),
  };
  return Object.fromEntries(Object.entries(methods).map(([name, each]) => [name, inOrder(each)]));
}

function pairingMethods({ db, settings: { publicUrl } }: Services): Methods {
  return {
    'evener/mobile/pairing': answered(
      Type.Object({ origin: Type.Optional(Text) }),
      (actor, { origin }) => pairMobile(db, actor, [origin, publicUrl]),
    ),
    'evener/devicePairing/create': answered(
      Type.Object({ origin: Type.Optional(Text), tailnet: Type.Optional(Type.Boolean()) }),
      (actor, { origin, tailnet }) => invite(db, actor, { origin: origin || publicUrl, tailnet }),
    ),
    'evener/devicePairing/read': answered(Invitation, (actor, { invitation }) =>
      readPairing(db, actor, invitation),
    ),
    'evener/devicePairing/approve': answered(
      Type.Object({ invitation: Text, publicKey: Text }),
      (actor, params) => approvePairing(db, actor, params),
    ),
    'evener/devicePairing/cancel': answered(Invitation, (actor, { invitation }) =>
      cancelPairing(db, actor, invitation),
    ),
  };
}

/** What Evener's web and mobile clients ask of their hub about themselves. */
export function clientMethods(services: Services): Methods {
  return { ...settingsMethods(services), ...pairingMethods(services) };
}
