import type { Client, ClientChannel } from 'ssh2';
import { DroverError } from '#api/error';
import { connectSsh, type SshTarget, unreachable } from './connect.ts';

const MAX_CONNECTIONS = 16;

interface Connection {
  readonly client: Promise<Client>;
  channels: number;
  /** Learned when sshd refuses a channel (`MaxSessions`). */
  capacity: number;
}

class ChannelRefused extends Error {}

/** SSH to one host: one connection, and another whenever sshd refuses a channel. */
export class SshPool {
  readonly #target: SshTarget;
  readonly #connections = new Set<Connection>();
  #closed = false;

  constructor(target: SshTarget) {
    this.#target = target;
  }

  get name(): string {
    return this.#target.name;
  }

  /** The caller closes the channel, or the pool does when it closes. */
  async exec(command: string): Promise<ClientChannel> {
    for (;;) {
      const connection = this.#withRoom();
      const others = connection.channels++;
      try {
        const channel = await this.#openChannel(await connection.client, command);
        channel.once('close', () => (connection.channels -= 1));
        return channel;
      } catch (error) {
        connection.channels -= 1;
        if (!(error instanceof ChannelRefused)) throw error;
        connection.capacity = Math.min(connection.capacity, others);
      }
    }
  }

  close(): void {
    this.#closed = true;
    for (const { client } of this.#connections) {
      client.then((open) => open.destroy()).catch(() => {});
    }
  }

  #withRoom(): Connection {
    if (this.#closed) throw unreachable(this.name, 'Drover closed the connection');
    for (const connection of this.#connections) {
      if (connection.channels < connection.capacity) return connection;
    }
    if (this.#connections.size >= MAX_CONNECTIONS) {
      throw new DroverError(
        'host_command_failed',
        `${this.name} refuses to run commands on ${MAX_CONNECTIONS} connections.`,
        'Raise MaxSessions in its sshd_config.',
      );
    }
    const connection = { client: connectSsh(this.#target), channels: 0, capacity: Infinity };
    const forget = (): boolean => this.#connections.delete(connection);
    connection.client.then((client) => client.once('close', forget), forget);
    this.#connections.add(connection);
    return connection;
  }

  #openChannel(client: Client, command: string): Promise<ClientChannel> {
    return new Promise((resolve, reject) => {
      const lost = (cause: string): void => {
        clearTimeout(deadline);
        reject(unreachable(this.name, cause));
        client.destroy();
      };
      const deadline = setTimeout(() => lost('it did not open a channel'), this.#target.timeoutMs);
      try {
        client.exec(command, (error, channel) => {
          if (error && !('reason' in error && error.reason)) return lost(error.message);
          clearTimeout(deadline);
          if (error) return reject(new ChannelRefused());
          // A write to a channel that has just closed is an error; its close tells the story.
          channel.on('error', () => {});
          resolve(channel);
        });
      } catch (error) {
        lost((error as Error).message);
      }
    });
  }
}
