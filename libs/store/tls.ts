// Reads `sslmode` and the related parameters as libpq does. pg reads them differently.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { unescape } from 'node:querystring';
import type { ConnectionOptions } from 'node:tls';
import pg from 'pg';
import { invalidRequest } from '#api/error';

/** For each mode, whether each attempt to connect uses TLS. */
const ATTEMPTS = {
  disable: [false],
  allow: [false, true],
  prefer: [true, false],
  require: [true],
  'verify-ca': [true],
  'verify-full': [true],
} as const;
type Mode = keyof typeof ATTEMPTS;

const PARAMETER = /^(ssl(?:mode|rootcert|crl|cert|key|password|negotiation)?|uselibpqcompat)=(.*)$/;

export interface Tls {
  /** Without the parameters that are read here, since pg would let them win. */
  url: string;
  /** Whether each attempt to connect uses TLS, in order. */
  attempts: readonly boolean[];
  negotiation?: 'direct';
  /** Reads the files each time, so that a renewed certificate needs no restart. */
  options(): ConnectionOptions;
  /** Set if the mode sounds safer than it is. */
  weakness?: string;
}

function splitParameters(url: string): [rest: string, given: Map<string, string>] {
  const [base = '', query = ''] = url.split(/\?(.*)/s);
  const given = new Map<string, string>();
  const others = query.split('&').filter((pair) => {
    const [, name, value = ''] = PARAMETER.exec(pair) ?? [];
    if (name) given.set(name, unescape(value));
    return pair && !name;
  });
  return [others.length > 0 ? `${base}?${others.join('&')}` : base, given];
}

function modeOf(text: string): Mode {
  // pg's own name for TLS without checks.
  if (text === 'no-verify') return 'require';
  if (Object.hasOwn(ATTEMPTS, text)) return text as Mode;
  const next = `Use one of ${Object.keys(ATTEMPTS).join(', ')}.`;
  throw invalidRequest(`DATABASE_URL cannot be used: ${JSON.stringify(text)} is no sslmode.`, next);
}

/** A URL that asks for TLS and names no mode gets every check. */
function impliedMode(given: Map<string, string>): string | undefined {
  const ssl = given.get('ssl');
  const namesFile = ['sslrootcert', 'sslcert', 'sslkey'].some((name) => given.get(name));
  if (namesFile || given.get('sslnegotiation') === 'direct') return 'verify-full';
  if (ssl === '0' || ssl === 'false') return 'disable';
  return ssl && ssl !== 'no-verify' ? 'verify-full' : ssl;
}

function weaknessOf(mode: Mode, hasAuthority: boolean): string | undefined {
  if (mode === 'allow') return 'sslmode=allow uses no TLS unless Postgres insists';
  if (mode === 'prefer') return 'sslmode=prefer goes on without TLS if TLS fails';
  if (mode !== 'require' && mode !== 'verify-ca') return undefined;
  const unchecked = hasAuthority ? "the name in Postgres's certificate" : "Postgres's certificate";
  return `sslmode=${mode} does not check ${unchecked}`;
}

export function readTls(fullUrl: string, env: NodeJS.ProcessEnv = process.env): Tls {
  const [url, given] = splitParameters(fullUrl);
  const file = (name: string, usual: string): string | undefined => {
    const usualPath = env.HOME && join(env.HOME, '.postgresql', usual);
    const named = given.get(name) || env[`PG${name.toUpperCase()}`];
    return named || (usualPath && existsSync(usualPath) ? usualPath : undefined);
  };
  const root = file('sslrootcert', 'root.crt');
  const files = {
    ca: root === 'system' ? undefined : root,
    crl: file('sslcrl', 'root.crl'),
    cert: file('sslcert', 'postgresql.crt'),
    key: file('sslkey', 'postgresql.key'),
  };
  const named = given.get('sslmode') || impliedMode(given) || env.PGSSLMODE;
  let mode = modeOf(named || 'prefer');
  // A public authority will sign a certificate for anyone, so the server's name must be checked too.
  const trustsPublic = root === 'system' || (mode === 'verify-ca' && !root);
  if (trustsPublic && mode !== 'disable') mode = 'verify-full';

  const isSocket = new pg.Client({ connectionString: url, ssl: true }).host.startsWith('/');
  return {
    url,
    attempts: ATTEMPTS[isSocket ? 'disable' : mode],
    negotiation: given.get('sslnegotiation') === 'direct' ? 'direct' : undefined,
    weakness: named && !isSocket ? weaknessOf(mode, root !== undefined) : undefined,
    options: () => ({
      ...Object.fromEntries(
        Object.entries(files).flatMap(([name, path]) => (path ? [[name, readFileSync(path)]] : [])),
      ),
      passphrase: given.get('sslpassword'),
      rejectUnauthorized: mode === 'verify-full' || root !== undefined,
      ...(mode !== 'verify-full' && { checkServerIdentity: () => undefined }),
    }),
  };
}
