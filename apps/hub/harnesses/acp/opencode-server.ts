// Over ACP, OpenCode reports the tokens of only a turn's last request. Its built-in HTTP server has each session's
// totals, so the hub chooses that server's port and reads them there.
import { randomUUID } from 'node:crypto';
import { type AddressInfo, createServer } from 'node:net';
import * as z from 'zod/v4';
import type { AgentLaunch } from '#hub/harnesses/catalog';
import { sumOf, tokensIn, type Totals } from './tokens.ts';

const MAX_SESSIONS = 1000;
const MAX_ANSWER_BYTES = 8 * 1024 * 1024;

const Session = z.object({
  id: z.string(),
  cost: z.number().nonnegative().catch(0),
  tokens: z.object({
    input: z.number(),
    output: z.number(),
    reasoning: z.number(),
    cache: z.object({ read: z.number(), write: z.number() }),
  }),
});

export class OpenCodeServer {
  readonly launch: AgentLaunch;
  readonly #url: string;
  readonly #authorization: string;

  private constructor(launch: AgentLaunch, port: number) {
    const user = launch.env.OPENCODE_SERVER_USERNAME || 'opencode';
    const password = launch.env.OPENCODE_SERVER_PASSWORD || randomUUID();
    this.launch = {
      ...launch,
      args: [...launch.args, '--hostname', '127.0.0.1', '--port', String(port)],
      env: { ...launch.env, OPENCODE_SERVER_PASSWORD: password },
    };
    this.#url = `http://127.0.0.1:${port}`;
    this.#authorization = `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}`;
  }

  /** Undefined if the host has added its own flags to the command. */
  static for(launch: AgentLaunch): OpenCodeServer | undefined {
    if (launch.args.at(-1) !== 'acp') return undefined;
    const port = freePort();
    return port === undefined ? undefined : new OpenCodeServer(launch, port);
  }

  /** The totals of a session and its subagents, which OpenCode keeps as separate sessions. */
  async totals(sessionId: string, signal: AbortSignal): Promise<Totals> {
    const pathOf = (id: string): string => `/session/${encodeURIComponent(id)}`;
    const sessions = [Session.parse(await this.#get(pathOf(sessionId), signal))];
    for (const { id } of sessions) {
      sessions.push(...z.array(Session).parse(await this.#get(`${pathOf(id)}/children`, signal)));
      if (sessions.length > MAX_SESSIONS) throw new Error(`it has over ${MAX_SESSIONS} subagents`);
    }
    const counts = sessions.flatMap(({ tokens: { input, output, reasoning, cache } }) => {
      const cached = { cachedReadTokens: cache.read, cachedWriteTokens: cache.write };
      const usage = { inputTokens: input, outputTokens: output, thoughtTokens: reasoning };
      return tokensIn({ ...usage, ...cached }, true) ?? [];
    });
    const subagentsUsd = sessions.slice(1).reduce((sum, { cost }) => sum + cost, 0);
    return { tokens: sumOf(counts), subagentsUsd };
  }

  async #get(path: string, signal: AbortSignal): Promise<unknown> {
    const headers = { authorization: this.#authorization };
    const response = await fetch(this.#url + path, { headers, signal, redirect: 'error' });
    const chunks: Uint8Array[] = [];
    let bytes = 0;
    for await (const chunk of response.body ?? []) {
      bytes += (chunk as Uint8Array).length;
      if (bytes > MAX_ANSWER_BYTES) throw new Error(`its answer is over ${MAX_ANSWER_BYTES} bytes`);
      chunks.push(chunk as Uint8Array);
    }
    if (!response.ok) throw new Error(`its server answered ${response.status}`);
    return JSON.parse(Buffer.concat(chunks).toString());
  }
}

/** Node binds synchronously only when it is given no host. The socket is closed before it can accept. */
function freePort(): number | undefined {
  const server = createServer().on('error', () => {});
  const address = server.listen(0).address() as AddressInfo | null;
  server.close();
  return address?.port;
}
