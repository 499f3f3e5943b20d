import { DroverError, invalidRequest } from '#api/error';
import { localServer } from '#controller/data-dir';
import { secretSetting } from '#controller/secret-files';
import { isToken, readLogin } from './saved-login.ts';

const DEFAULT_URL = 'http://127.0.0.1:9280';

/** A server, or a load balancer in front of several. */
export interface Target {
  /** Without a final slash. */
  url: string;
  token?: string;
  /** Where the address came from. */
  source?: string;
}

export const ADVICE = {
  unreachable: 'Start it with `drover serve`, or set DROVER_URL to where it runs.',
  notDrover: 'Check DROVER_URL, and any proxy in between.',
};

export function tokenRefused(
  { url, token }: Target,
  why = 'It is not known here, was revoked or replaced, or has expired.',
): DroverError {
  return new DroverError(
    'unauthenticated',
    token ? `Drover at ${url} refuses this token. ${why}` : `Drover at ${url} needs a token.`,
    "Set DROVER_TOKEN, or run `drover login`. With the server's settings, `drover token bootstrap` makes one.",
  );
}

export function authorization({ token }: Target): Record<string, string> {
  return token ? { authorization: `Bearer ${token}` } : {};
}

export function normaliseUrl(text: string, subject = 'DROVER_URL'): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password && !url.search) {
    return url.origin + url.pathname.replace(/\/+$/, '');
  }
  throw invalidRequest(
    `${subject} must be an http or https URL, without a login or a query.`,
    `Set it to one such as ${DEFAULT_URL}.`,
  );
}

/** The saved login and the local server, the preferred one first. */
async function knownServers(env: NodeJS.ProcessEnv): Promise<Target[]> {
  const saved = { ...(await readLogin(env)), source: 'drover login' };
  const local = { ...(await localServer(env)), source: 'local drover serve' };
  return (env.DROVER_DATA_DIR ? [local, saved] : [saved, local]).flatMap(({ url, ...rest }) =>
    url ? [{ ...rest, url: normaliseUrl(url, `The address from ${rest.source}`) }] : [],
  );
}

export async function findTarget(env: NodeJS.ProcessEnv = process.env): Promise<Target> {
  const [givenUrl, givenToken] = [env.DROVER_URL?.trim(), secretSetting(env, 'DROVER_TOKEN')];
  if (givenToken && !isToken(givenToken)) {
    throw invalidRequest('DROVER_TOKEN is not a token.', 'Set it to the token alone.');
  }
  const known = givenUrl && givenToken ? [] : await knownServers(env);
  const { url, source } = givenUrl
    ? { url: normaliseUrl(givenUrl), source: 'DROVER_URL' }
    : (known[0] ?? { url: DEFAULT_URL, source: 'default' });
  // A saved token is sent only to the server that it was saved for.
  return { url, source, token: givenToken || known.find((kept) => kept.url === url)?.token };
}
