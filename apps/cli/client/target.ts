import { DroverError, invalidRequest } from '#api/error';
import { localServer } from '#controller/data-dir';
import { secretSetting } from '#controller/secret-files';

const DEFAULT_URL = 'http://127.0.0.1:9280';

/** A server, or a load balancer in front of several. */
export interface Target {
  /** Without a final slash. */
  url: string;
  token?: string;
}

/** The server could not be reached, or went away before it answered. */
export class ServerAway extends DroverError {
  constructor(target: Target, cause: string, mayHaveActed = false) {
    super(
      mayHaveActed ? 'outcome_unknown' : 'store_unavailable',
      `No answer from Drover at ${target.url} (${cause}).`,
      mayHaveActed
        ? 'The request may have taken effect. Check that before you repeat it.'
        : 'Start it with `drover serve`, or set DROVER_URL to where it runs.',
    );
  }
}

export function tokenRefused({ url, token }: Target): DroverError {
  return new DroverError(
    'unauthenticated',
    token ? `Drover at ${url} does not know this token.` : `Drover at ${url} needs a token.`,
    "Set DROVER_TOKEN. Run with the server's settings, `drover token bootstrap` makes one.",
  );
}

export function authorization({ token }: Target): Record<string, string> {
  return token ? { authorization: `Bearer ${token}` } : {};
}

function normaliseUrl(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password && !url.search) {
    return url.origin + url.pathname.replace(/\/+$/, '');
  }
  throw invalidRequest(
    'DROVER_URL must be an http or https URL, without a login or a query.',
    `Set it to one such as ${DEFAULT_URL}.`,
  );
}

export async function findTarget(env: NodeJS.ProcessEnv = process.env): Promise<Target> {
  const [givenUrl, givenToken] = [env.DROVER_URL?.trim(), secretSetting(env, 'DROVER_TOKEN')];
  if (givenToken && !/^[!-~]{1,4096}$/.test(givenToken)) {
    throw invalidRequest('DROVER_TOKEN is not a token.', 'Set it to the token alone.');
  }
  const local = givenUrl && givenToken ? {} : await localServer(env);
  const url = normaliseUrl(givenUrl || local.url || DEFAULT_URL);
  // The local token is an admin's, so it goes only to the server that wrote it.
  const isLocal = local.url !== undefined && normaliseUrl(local.url) === url;
  return { url, token: givenToken || (isLocal ? local.token : undefined) };
}
