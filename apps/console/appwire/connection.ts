import { AppWireClient, type Transport } from '#appwire/client';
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

export interface SocketEvents {
  onOpen: () => void;
  onFrame: (text: string) => void;
  onClose: () => void;
}

export type Dial = (events: SocketEvents) => Transport;

/** A refusal of `initialize` ends with the version that the server was set to speak. */
function versionWantedBy(error: unknown): string | undefined {
  if (!(error instanceof WireError) || error.code !== WireCode.invalidRequest) return undefined;
  return /"([^"]+)"[^"]*$/.exec(error.message)?.[1];
}

/** A browser's socket to `/rpc`. It sends each call once, so that a page can show every failure. */
export class Connection extends Rpc {
  readonly #dial: Dial;
  #version = APPWIRE_VERSION;
  #holders = 0;

  constructor(dial: Dial) {
    super({ forMs: 0, timeoutMs: CALL_TIMEOUT_MS });
    this.#dial = dial;
  }

  /** Keeps the socket open until `work` has ended. Every call belongs inside one. */
  async during<Result>(work: () => Promise<Result>): Promise<Result> {
    this.#holders++;
    return work().finally(() => --this.#holders === 0 && this.close());
  }

  protected async open(): Promise<AppWireClient> {
    let onOpen!: () => void;
    const opened = new Promise<void>((resolve) => (onOpen = resolve));
    let timer = setTimeout(() => client.close(), OPEN_TIMEOUT_MS);
    const ping = (): void =>
      void client.request('ping', {}, PING_TIMEOUT_MS).catch(() => client.close());
    const onFrame = (text: string): void => {
      if (!client.isOpen) return;
      // A browser does not notice a connection that dies silently.
      clearTimeout(timer);
      timer = setTimeout(ping, QUIET_MS);
      try {
        client.receive(text);
      } catch (error) {
        client.close((error as Error).message);
      }
    };
    const onClose = (): void => client.close('the connection to Drover was lost');
    const client = new AppWireClient(this.#dial({ onOpen, onFrame, onClose }));
    const closed = client.closed.then(() => clearTimeout(timer));
    try {
      await Promise.race([opened, closed]);
      await client.initialize(CLIENT_INFO, this.#version);
      return client;
    } catch (error) {
      this.#version = versionWantedBy(error) ?? this.#version;
      client.close();
      throw new NoReply('closed', false, 'Drover could not be reached');
    }
  }
}
