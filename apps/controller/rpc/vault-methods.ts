import { Type } from 'typebox';
import { USUAL_PROVIDERS } from '#access/provider-names';
import { providerName } from '#access/vault';
import type { Actor } from '#api/actor';
import { DroverError } from '#api/error';
import type { Services } from '#controller/services';
import { answered, type Method, type Methods } from './method.ts';

const NO_REVISION = 'none';

const text = Type.Optional(Type.String());
const KeyParams = Type.Object({
  provider: text,
  value: text,
  expectedSource: text,
  expectedRevision: text,
});

function statusOf(provider: string, revision: string | undefined) {
  return {
    provider,
    supported: true,
    signedIn: revision !== undefined,
    activeSource: revision === undefined ? 'none' : 'store',
    authModes: ['apiKey'],
    hasStoredOAuth: false,
    hasStoredFile: revision !== undefined,
    configRevision: revision ?? NO_REVISION,
  };
}

function inOrder(method: Method): Method {
  return { ...method, orderKey: () => 'vault' };
}

/** Sent to Drover itself, AppWire's key methods concern its vault. */
export function vaultMethods({ vault, credentials }: Services): Methods {
  const statuses = async (actor: Actor): Promise<ReturnType<typeof statusOf>[]> => {
    const stored = new Map(
      (await vault.list(actor)).map(({ provider, revision }) => [provider, revision]),
    );
    const names = [...new Set([...USUAL_PROVIDERS, ...stored.keys()])].sort();
    return names.map((name) => statusOf(name, stored.get(name)));
  };

  return {
    'evener/auth/list': answered(Type.Object({}), async (actor) => ({
      providers: await statuses(actor),
    })),
    'evener/auth/status': answered(KeyParams, async (actor, params) => {
      const name = providerName(params.provider ?? '');
      return (
        (await statuses(actor)).find(({ provider }) => provider === name) ??
        statusOf(name, undefined)
      );
    }),
    'evener/instance/list': answered(Type.Object({}), async (actor) => {
      const all = await statuses(actor);
      // Drover calls no provider, so it knows no protocol for one.
      const common = { protocol: '', auth: 'bearer', implicit: true, authModes: ['apiKey'] };
      return {
        instances: all.map(({ provider, activeSource, hasStoredFile, configRevision }) => ({
          ...common,
          name: provider,
          providerId: provider,
          isDefault: false,
          credentialRequired: true,
          hasStoredOAuth: false,
          activeSource,
          hasStoredFile,
          configRevision,
        })),
        availableProviders: all.map(({ provider }) => ({ ...common, id: provider })),
      };
    }),
    'evener/auth/apiKey/set': inOrder(
      answered(KeyParams, async (actor, { provider = '', value = '' }) => {
        const saved = await vault.set(actor, provider, value);
        return statusOf(saved.provider, saved.revision);
      }),
    ),
    'evener/auth/apiKey/clear': inOrder(
      answered(KeyParams, async (actor, { provider = '' }) => {
        await credentials.clear(actor, provider);
        return statusOf(providerName(provider), undefined);
      }),
    ),
    'evener/auth/apiKey/conditionalSet': inOrder(
      answered(
        KeyParams,
        async (actor, { provider = '', value = '', expectedSource, expectedRevision }) => {
          let action = 'added';
          const check = (revision: string | undefined): void => {
            const { activeSource, configRevision } = statusOf(provider, revision);
            if (
              (expectedRevision || configRevision) !== configRevision ||
              (expectedSource || activeSource) !== activeSource
            ) {
              throw new DroverError(
                'conflict',
                'The stored key has changed.',
                'Read its status again.',
              );
            }
            if (revision !== undefined) action = 'updated';
          };
          const saved = await vault.set(actor, provider, value, { check });
          return { action, status: statusOf(saved.provider, saved.revision) };
        },
      ),
    ),
  };
}
