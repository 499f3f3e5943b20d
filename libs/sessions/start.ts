import { posix } from 'node:path';
import { type Actor, requireScope } from '#api/actor';
import { explain, hasCode, invalidRequest } from '#api/error';
import type { StartedSession, StartSessionBody } from '#api/sessions';
import { LOCAL_SOURCE } from '#appwire/protocol';
import { encode, small } from '#appwire/splice';
import type { Thread, Turn } from '#appwire/threads';
import { forwardRequest } from '#connections/forward';
import { ownerOf } from '#directory/session-owners';
import { hostStatus } from '#hosts/hosts';
import { sourceHost } from '#relay/address';
import { inPlainTerms } from '#relay/refusals';
import { InnerRpc } from './inner-rpc.ts';
import { asReader, type SessionServices } from './sessions.ts';
import { blameHost, sessionView, textOf } from './views.ts';

const IN_HOME = /^~(\/|$)/;
const MAX_WARNING_CHARACTERS = 1024;

async function homeOn(services: SessionServices, actor: Actor, host: string): Promise<string> {
  const params = [encode({ path: '~', kind: 'dir' })];
  const answer = await forwardRequest(services, actor, {
    host,
    method: 'evener/path/validate',
    params,
  }).catch((cause: unknown) => {
    const error = inPlainTerms(cause);
    if (!hasCode(error, 'host_unsupported', 'invalid_request')) throw error;
    return undefined;
  });
  const { valid, path } = (small(answer) ?? {}) as { valid?: unknown; path?: unknown };
  if (valid === true && typeof path === 'string' && path.startsWith('/')) return path;
  throw invalidRequest(
    `${host} has no project directory to start in, and does not say where its user's home is.`,
    `Give an absolute path there as cwd, or run \`drover host update ${host} --root DIR\`.`,
  );
}

/** `~` is the home on the host. Other relative paths start at its first root, or else that home. */
export async function directoryOn(
  services: SessionServices,
  writer: Actor,
  host: string,
  cwd: string = '.',
): Promise<string> {
  if (cwd.startsWith('/')) return cwd;
  const actor = asReader(writer);
  if (IN_HOME.test(cwd))
    return posix.resolve(await homeOn(services, actor, host), `.${cwd.slice(1)}`);
  const root = (await hostStatus(services.db, actor, host)).roots?.[0];
  return posix.resolve(root ?? (await homeOn(services, actor, host)), cwd);
}

export async function startSession(
  services: SessionServices,
  actor: Actor,
  { host, cwd, harness, model, nonInteractive, name, text }: StartSessionBody,
): Promise<StartedSession> {
  requireScope(actor, 'sessions:write');
  const source = (await sourceHost(services.hostCache, actor, host ?? LOCAL_SOURCE)).name;
  const rpc = new InnerRpc(services.relay, actor);
  const started = await rpc
    .call<{ thread: Thread; turn?: Turn; drover?: { warning?: unknown } }>('thread/start', {
      source,
      cwd: await directoryOn(services, actor, source, cwd),
      harness,
      model,
      nonInteractive,
      input: text === undefined ? undefined : [{ type: 'text', text }],
    })
    .then(({ thread, turn, drover }) => {
      const said = textOf(drover?.warning).slice(0, MAX_WARNING_CHARACTERS);
      return {
        ...sessionView(thread),
        owner: ownerOf(actor),
        turnId: turn?.id || undefined,
        warning: said ? `The hub on ${source} said: ${said}` : undefined,
      };
    })
    .catch(blameHost);
  if (name === undefined) return started;
  // The session exists even if its name is refused.
  return rpc.call('evener/thread/name/set', { ref: started.ref, name }).then(
    () => ({ ...started, title: name.trim() }),
    (error: unknown) => {
      const warning = `It was not named. ${explain(error)} ${started.warning ?? ''}`.trim();
      return { ...started, warning };
    },
  );
}
