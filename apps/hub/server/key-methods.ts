import * as Type from 'typebox';
import type { Catalog } from '#hub/harnesses/catalog';
import { findProvider, type Provider, PROVIDERS } from '#hub/keys/providers';
import type { AuthStatus } from '#hub/keys/store';
import { conflict, invalidParams } from '#hub/refusals';
import { method, type Methods, Name, OptionalName } from './method.ts';

const AUTH_SCHEME = 'bearer';

const ProviderFields = { provider: Name, originClientId: OptionalName };
const ProviderParams = Type.Object(ProviderFields);
const SetFields = { ...ProviderFields, value: Type.String({ maxLength: 8192 }) };
const ConditionalSetParams = Type.Object({
  ...SetFields,
  expectedSource: OptionalName,
  expectedRevision: OptionalName,
});

type Broadcast = (method: string, params: object) => void;

export function keyMethods(catalog: Catalog, broadcast: Broadcast): Methods {
  const { keys } = catalog;
  const replace = (provider: Provider, value: string | undefined): void => {
    const old = keys.replace(provider, value);
    if (old !== undefined) catalog.removeCopiesOf(old);
  };
  const announce = (provider: Provider, originClientId: string | undefined): AuthStatus => {
    const status = keys.status(provider);
    const { activeSource } = status;
    broadcast('evener/auth/updated', { provider: provider.id, activeSource, originClientId });
    return status;
  };
  const comparableStatus = (provider: Provider): AuthStatus => {
    try {
      return keys.status(provider);
    } catch (error) {
      throw conflict(`cannot tell the key's revision: ${(error as Error).message}`);
    }
  };

  return {
    'evener/instance/list': () => ({
      instances: PROVIDERS.map((provider) => instanceOf(provider, keys.status(provider))),
      availableProviders: PROVIDERS.map(descriptorOf),
    }),

    'evener/auth/list': () => ({ providers: PROVIDERS.map((provider) => keys.status(provider)) }),

    'evener/auth/status': method(ProviderParams, (params) => {
      const provider = findProvider(params.provider);
      return provider ? keys.status(provider) : unsupported(params.provider);
    }),

    'evener/auth/apiKey/set': method(Type.Object(SetFields), (params) => {
      const provider = knownProvider(params.provider);
      replace(provider, checkedKey(params.value));
      return announce(provider, params.originClientId);
    }),

    'evener/auth/apiKey/clear': method(ProviderParams, (params) => {
      const provider = knownProvider(params.provider);
      replace(provider, undefined);
      return announce(provider, params.originClientId);
    }),

    'evener/auth/apiKey/conditionalSet': method(ConditionalSetParams, (params) => {
      const value = checkedKey(params.value);
      const provider = findProvider(params.provider);
      if (!provider) {
        const reason = 'this hub does not know that provider';
        return { action: 'skipped', reason, status: unsupported(params.provider) };
      }
      const status = comparableStatus(provider);
      if (
        (params.expectedRevision && params.expectedRevision !== status.configRevision) ||
        (params.expectedSource && params.expectedSource !== status.activeSource)
      ) {
        throw conflict(`the key of ${provider.id} has changed; read its status and try again`);
      }
      if (status.activeSource.startsWith('env:')) {
        const reason = `the hub's environment sets ${provider.envVar}`;
        return { action: 'skipped', reason, status };
      }
      replace(provider, value);
      const action = status.activeSource === 'store' ? 'updated' : 'added';
      return { action, status: announce(provider, params.originClientId) };
    }),
  };
}

function knownProvider(name: string): Provider {
  const provider = findProvider(name);
  if (provider) return provider;
  throw invalidParams(`provider must be one of: ${PROVIDERS.map(({ id }) => id).join(', ')}`);
}

function checkedKey(value: string): string {
  const key = value.trim();
  if (key === '') throw invalidParams('value must not be blank');
  if (key.includes('$(')) throw invalidParams('value must be a key, not a $(command)');
  if (/\p{Cc}/u.test(key)) throw invalidParams('value must not contain control characters');
  return key;
}

function unsupported(provider: string): AuthStatus {
  return {
    provider,
    supported: false,
    signedIn: false,
    activeSource: 'none',
    hasStoredOAuth: false,
  };
}

function instanceOf({ id, protocol }: Provider, status: AuthStatus): object {
  const { provider: name, supported: _supported, signedIn: _signedIn, ...credential } = status;
  return {
    name,
    providerId: id,
    protocol,
    auth: AUTH_SCHEME,
    implicit: true,
    isDefault: false,
    // Shell sessions run without a key, and Evener's clients would otherwise refuse to start one.
    credentialRequired: false,
    ...credential,
  };
}

function descriptorOf({ id, protocol, envVar }: Provider): object {
  const auth = { auth: AUTH_SCHEME, authModes: ['apiKey'], apiKeyEnv: [envVar] };
  return { id, protocol, implicit: true, ...auth };
}
