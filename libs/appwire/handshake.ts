import { WireCode, wireError } from './errors.ts';
import { isObject } from './protocol.ts';

function versionNumber(version: string): number {
  return Number(/^evener-appwire-v(\d+)$/.exec(version)?.[1]);
}

/** Throws the refusal that Evener's clients expect when `initialize` names another version. */
export function checkProtocolVersion(params: unknown, own: string): void {
  const theirs =
    isObject(params) && typeof params.protocolVersion === 'string' ? params.protocolVersion : '';
  if (theirs === own) return;
  const quoted = JSON.stringify(theirs.slice(0, 100));
  if (versionNumber(theirs) < versionNumber(own)) {
    const message = `protocol version ${quoted} is older than this server's "${own}": upgrade required`;
    throw wireError(WireCode.invalidRequest, 'upgradeRequired', message);
  }
  const message = `protocol version ${quoted} is incompatible; want "${own}"`;
  throw wireError(WireCode.invalidRequest, 'invalidParams', message);
}

/** Browsers send `Origin`; one from another site must not open a socket. */
export function isSameOrigin(origin: string | undefined, host: string | undefined): boolean {
  return origin === undefined || (URL.canParse(origin) && new URL(origin).host === host);
}
