import { AppWireClient } from '#appwire/client';
import { NoReply, WireCode, WireError } from '#appwire/errors';
import { APPWIRE_VERSION } from '#appwire/protocol';
import { Rpc } from '#client/rpc';

const CLIENT_INFO = { name: 'drover-console', version: '1' };
/** Longer than Drover waits for a host, so that its own answer comes first. */
const CALL_TIMEOUT_MS = 75_000;
const OPEN_TIMEOUT_MS = 15_000;
const QUIET_MS = 20_000;
const PING_TIMEOUT_MS = 10_000;

/** A page may stay open for days, so it never gives up, and asks less often than a command. */
export const PAGE_RETRIES = { forMs: Infinity, longestPauseMs: 5000 };

/** A refusal of `initialize` ends with the version that the server was set to speak. */
function versionWantedBy(error: unknown): string | undefined {
  if (!(error instanceof WireError) || error.code !== WireCode.invalidRequest) return undefined;
  return /"([^"]+)"[^"]*$/.exec(error.message)?.[1];
}

/** A browser's socket to `/rpc`. It sends each call once, so that a page can show every failure. */
export class Connection extends Rpc {
  #version = APPWIRE_VERSION;
  #holders = 0;

  /** Signs in by the cookie, or else by a share link's secret. */
  constructor(private readonly secret?: string) {
    super({ forMs: 0, timeoutMs: CALL_TIMEOUT_MS });
  }

  /** Keeps the socket open until `work` has ended. Every call belongs inside one. */
  async during<Result>(work: () => Promise<Result>): Promise<Result> {
    this.#holders++;
    return work().finally(() => --this.#holders === 0 && this.close());
  }

  protected async open(): Promise<AppWireClient> {
    const url = `${location.origin.replace(/^http/, 'ws')}/rpc`;
    const socket = new WebSocket(url, this.secret ? ['drover-share', this.secret] : []);
    const client = new AppWireClient(socket);
    const close = (): void => client.close('the connection to Drover was lost');
    let timer = setTimeout(close, OPEN_TIMEOUT_MS);
    socket.onclose = close;
    socket.onmessage = ({ data }) => {
      // A browser does not notice a connection that dies silently.
      clearTimeout(timer);
      timer = setTimeout(
        () => void client.request('ping', {}, PING_TIMEOUT_MS).catch(close),
        QUIET_MS,
      );
      try {
        client.receive(String(data));
      } catch {
        close();
      }
    };
    const closed = client.closed.then(() => clearTimeout(timer));
    try {
      await Promise.race([new Promise((resolve) => (socket.onopen = resolve)), closed]);
      await client.initialize(CLIENT_INFO, this.#version);
      return client;
    } catch (error) {
      this.#version = versionWantedBy(error) ?? this.#version;
      close();
      throw new NoReply('closed', false, 'Drover could not be reached');
    }
  }
}
