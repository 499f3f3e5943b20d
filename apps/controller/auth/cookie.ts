import { parseCookie, stringifySetCookie } from 'cookie';
import { SIGN_IN_MS, SIGN_IN_PREFIX } from '#access/sign-ins';
import { TOKEN_PREFIX } from '#access/tokens';

const PREFIX = 'evener_hub_auth_';
const NAME = new RegExp(`^${PREFIX}[\\w-]{11}$`);
const SECRET = new RegExp(`^(${SIGN_IN_PREFIX}|${TOKEN_PREFIX})[\\w-]{43}$`);
const MAX_TRIED = 4;
const FNV_OFFSET = 0xcbf29ce484222325n;
const FNV_PRIME = 0x100000001b3n;

export interface Cookie {
  name: string;
  secret: string;
}

/** Evener's clients expect the name to end in the token's 64-bit FNV-1a hash. */
export function cookieName(token: string): string {
  let hash = FNV_OFFSET;
  for (const byte of Buffer.from(token))
    hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * FNV_PRIME);
  const bytes = Buffer.alloc(8);
  bytes.writeBigUInt64BE(hash);
  return PREFIX + bytes.toString('base64url');
}

/** A browser also sends the cookies of any hub on another port. Those must not be tried as Drover's. */
export function ownCookies(header: string | undefined): Cookie[] {
  return Object.entries(parseCookie(header ?? ''))
    .flatMap(([name, secret = '']) =>
      NAME.test(name) && SECRET.test(secret) ? [{ name, secret }] : [],
    )
    .slice(-MAX_TRIED);
}

function setCookie(name: string, value: string, maxAge: number, secure: boolean): string {
  const attributes = { path: '/', httpOnly: true, sameSite: 'lax', maxAge, secure } as const;
  return stringifySetCookie(name, value, attributes);
}

export function keptCookie({ name, secret }: Cookie, secure: boolean): string {
  return setCookie(name, secret, SIGN_IN_MS / 1000, secure);
}

export function droppedCookie({ name }: Cookie, secure: boolean): string {
  return setCookie(name, '', 0, secure);
}
