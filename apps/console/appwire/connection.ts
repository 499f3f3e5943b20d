import { AppWireClient, type Transport } from '#appwire/client';
import { WireCode, WireError } from '#appwire/errors';
import { APPWIRE_VERSION } from '#appwire/protocol';
import { Store } from './store.ts';

const CLIENT_INFO = { name: 'drover-console', version: '1' };
const FIRST_RETRY_MS = 250;
const MAX_RETRY_MS = 5_000;
const OPEN_TIMEOUT_MS = 15_000;
const QUIET_MS = 20_000;
const PING_TIMEOUT_MS = 10_000;

export interface SocketEvents {
  onOpen: () => void;
  onFrame: (text: string) => void;
  onClose: () => void;
}

export type Dial = (events: SocketEvents) => Transport;

export interface ConnectionState {
  /** Present while calls can be made. Each reconnection brings another. */
  client?: AppWireClient;
  /** False until the first attempt has failed, so that a page load shows no warning. */
  isLost: boolean;
}

export function retryDelay(failures: number): number {
  return Math.min(MAX_RETRY_MS, FIRST_RETRY_MS * 2 ** failures) * (0.5 + Math.random() / 2);
}

/** A refusal of `initialize` ends with the version that the server was set to speak. */
function versionWantedBy(error: unknown): string | undefined {
  if (!(error instanceof WireError) || error.code !== WireCode.invalidRequest) return undefined;
  return /"([^"]+)"[^"]*$/.exec(error.message)?.[1];
}

/** A socket to `/rpc` that stays open, and reconnects, while anything holds it. */
export class Connection extends Store<ConnectionState> {
  readonly #dial: Dial;
  #version = APPWIRE_VERSION;
  #holders = 0;
  #failures = 0;
  #current: AppWireClient | undefined;
  /** The single timer, which waits for the socket to open, for a frame or for the next attempt. */
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(dial: Dial) {
    super({ isLost: false });
    this.#dial = dial;
  }

  /** Returns the function that releases the hold. */
  hold(): () => void {
    if (++this.#holders === 1) this.#connect();
    return () => {
      if (--this.#holders > 0) return;
      const client = this.#current;
      this.#current = undefined;
      this.#failures = 0;
      clearTimeout(this.#timer);
      client?.close();
      this.set({ isLost: false });
    };
  }

  #connect(): void {
    const socket = this.#dial({
      onOpen: () => void this.#greet(client),
      onFrame: (text) => this.#receive(client, text),
      onClose: () => client.close('the connection to Drover was lost'),
    });
    const client = new AppWireClient(socket);
    this.#current = client;
    this.#after(OPEN_TIMEOUT_MS, () => client.close('Drover did not answer'));
    void client.closed.then(() => {
      if (this.#current !== client) return;
      this.#after(retryDelay(this.#failures++), () => this.#connect());
      this.set({ isLost: true });
    });
  }

  async #greet(client: AppWireClient): Promise<void> {
    try {
      await client.initialize(CLIENT_INFO, this.#version);
    } catch (error) {
      this.#version = versionWantedBy(error) ?? this.#version;
      client.close((error as Error).message);
    }
    if (!client.isOpen) return;
    this.#failures = 0;
    this.set({ client, isLost: false });
  }

  #receive(client: AppWireClient, text: string): void {
    if (!client.isOpen) return;
    // A browser does not notice a connection that dies silently.
    this.#after(QUIET_MS, () => {
      client.request('ping', {}, PING_TIMEOUT_MS).catch(() => client.close('Drover went silent'));
    });
    try {
      client.receive(text);
    } catch (error) {
      client.close((error as Error).message);
    }
  }

  #after(ms: number, action: () => void): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(action, ms);
  }
}
