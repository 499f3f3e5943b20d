import { parseCookie, stringifySetCookie } from 'cookie';

const PREFIX = 'evener_hub_auth_';
const YEAR_SEC = 365 * 24 * 60 * 60;
const MAX_TRIED = 4;
const FNV_OFFSET = 0xcbf29ce484222325n;
const FNV_PRIME = 0x100000001b3n;

/** Evener's clients expect the name to end in the token's 64-bit FNV-1a hash. */
export function cookieName(token: string): string {
  let hash = FNV_OFFSET;
  for (const byte of Buffer.from(token))
    hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * FNV_PRIME);
  const bytes = Buffer.alloc(8);
  bytes.writeBigUInt64BE(hash);
  return PREFIX + bytes.toString('base64url');
}

/** A browser also sends the cookies of any hub on another port, which are not Drover's to try. */
export function tokensInCookies(header: string | undefined): string[] {
  return Object.entries(parseCookie(header ?? ''))
    .flatMap(([name, value = '']) =>
      value.startsWith('drv_') && name === cookieName(value) ? [value] : [],
    )
    .slice(-MAX_TRIED)
    .reverse();
}

function cookie(token: string, value: string, maxAge: number, secure: boolean): string {
  const attributes = { path: '/', httpOnly: true, sameSite: 'lax', maxAge, secure } as const;
  return stringifySetCookie(cookieName(token), value, attributes);
}

export function keptCookie(token: string, secure: boolean): string {
  return cookie(token, token, YEAR_SEC, secure);
}

export function droppedCookie(token: string, secure: boolean): string {
  return cookie(token, '', 0, secure);
}
