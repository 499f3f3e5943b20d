import { setTimeout as delay } from 'node:timers/promises';
import type { ClientChannel } from 'ssh2';
import { DroverError } from '#api/error';
import { connectSsh, unreachable } from './connect.ts';
import type { Session } from './login.ts';
import type { SshTarget } from './target.ts';
import { WaitingRoom } from './waiting-room.ts';

const MAX_CONNECTIONS = 16;
/** How long a command waits for a free channel, in multiples of the SSH timeout. */
const QUEUE_TIMEOUTS = 2;
const FREEING_MS = 25;

interface Connection {
  readonly session: Promise<Session>;
  /** Open, or being opened. */
  channels: number;
  /** Learned when sshd refuses a channel (`MaxSessions`). */
  capacity: number;
  hasRunCommand: boolean;
  /** Takes no more channels, and closes after its last. */
  retired: boolean;
}

class ChannelRefused extends Error {}

function closeConnection({ session }: Connection): void {
  session.then((open) => open.close()).catch(() => {});
}

/** SSH to one host: one connection, another whenever sshd refuses a channel, and then a queue. */
export class SshPool {
  readonly #target: SshTarget;
  readonly #connections = new Set<Connection>();
  readonly #queue = new WaitingRoom();
  readonly #lender: SshPool | undefined;
  readonly #borrowed = new Set<ClientChannel>();
  #closed = false;

  /** With a `lender`, it opens its channels there, and closing it closes only those. */
  constructor(target: SshTarget, lender?: SshPool) {
    this.#target = target;
    this.#lender = lender;
  }

  get name(): string {
    return this.#target.name;
  }

  /** The caller closes the channel, or the pool does when it closes. */
  async exec(command: string): Promise<ClientChannel> {
    if (this.#lender && !this.#closed) return this.#borrow(await this.#lender.exec(command));
    const deadline = performance.now() + this.#target.timeoutMs * QUEUE_TIMEOUTS;
    for (;;) {
      const connection = this.#withRoom();
      if (!connection) {
        if (await this.#queue.wait(deadline)) continue;
        throw this.#refuses(`more commands than its ${MAX_CONNECTIONS} connections are running`);
      }
      const others = connection.channels++;
      try {
        const channel = await this.#openChannel(connection, await connection.session, command);
        connection.hasRunCommand = true;
        channel.once('close', () => this.#release(connection));
        return channel;
      } catch (error) {
        const refused = error instanceof ChannelRefused;
        if (refused) connection.capacity = Math.max(1, Math.min(connection.capacity, others));
        this.#release(connection);
        if (!refused) throw error;
        if (others > 0) continue;
        if (!connection.hasRunCommand || performance.now() > deadline)
          throw this.#refuses('commands');
        // sshd frees a session a moment after its channel has closed.
        await delay(FREEING_MS);
      }
    }
  }

  /** Connects if need be, and tells which private key the host accepted; undefined for the agent's. */
  async acceptedKey(): Promise<string | undefined> {
    const [connection = this.#connect()] = this.#connections;
    return (await connection.session).key;
  }

  close(): void {
    this.#closed = true;
    for (const channel of this.#borrowed) channel.resume().close();
    for (const connection of this.#connections) closeConnection(connection);
    this.#queue.wakeAll();
  }

  #borrow(channel: ClientChannel): ClientChannel {
    this.#borrowed.add(channel.once('close', () => this.#borrowed.delete(channel)));
    if (!this.#closed) return channel;
    this.close();
    throw unreachable(this.name, 'Drover closed the connection');
  }

  #refuses(what: string): DroverError {
    const message = `${this.name} refuses to run ${what}.`;
    return new DroverError('host_command_failed', message, 'Raise MaxSessions in its sshd_config.');
  }

  #release(connection: Connection): void {
    connection.channels -= 1;
    if (connection.retired && connection.channels === 0) closeConnection(connection);
    this.#queue.wakeAll();
  }

  #withRoom(): Connection | undefined {
    if (this.#closed) throw unreachable(this.name, 'Drover closed the connection');
    for (const connection of this.#connections) {
      if (!connection.retired && connection.channels < connection.capacity) return connection;
    }
    return this.#connections.size < MAX_CONNECTIONS ? this.#connect() : undefined;
  }

  #connect(): Connection {
    if (this.#closed) throw unreachable(this.name, 'Drover closed the connection');
    const session = connectSsh(this.#target);
    const connection = {
      session,
      channels: 0,
      capacity: Infinity,
      hasRunCommand: false,
      retired: false,
    };
    const forget = (): void => {
      this.#connections.delete(connection);
      this.#queue.wakeAll();
    };
    session.then(({ closed }) => closed.then(forget), forget);
    this.#connections.add(connection);
    return connection;
  }

  #openChannel(
    connection: Connection,
    { client }: Session,
    command: string,
  ): Promise<ClientChannel> {
    return new Promise((resolve, reject) => {
      let abandoned = false;
      // Its other channels may be fine. If the connection is dead, keepalives will end them.
      const lost = (cause: string): void => {
        clearTimeout(deadline);
        abandoned = connection.retired = true;
        reject(unreachable(this.name, cause));
      };
      const deadline = setTimeout(() => lost('it did not open a channel'), this.#target.timeoutMs);
      try {
        client.exec(command, (error, channel) => {
          if (error && !('reason' in error && error.reason)) return lost(error.message);
          clearTimeout(deadline);
          if (error) return reject(new ChannelRefused());
          // Writing to a channel that has just closed raises an error. The close event reports the cause.
          channel.on('error', () => {});
          if (abandoned) channel.close();
          else resolve(channel);
        });
      } catch (error) {
        lost((error as Error).message);
      }
    });
  }
}
