import { once } from 'node:events';
import { expect, onTestFinished } from 'vitest';
import { WebSocket } from 'ws';
import { APPWIRE_VERSION } from '#appwire/protocol';
import { hashToken, mintToken } from '#access/tokens';
import type { TestFleet } from '#test/support/fleet';

/** Drover sends these whenever sessions change. A host's sample of one has a `futureField`. */
export const isDroversOwn = (frame: string) =>
  /^\{"method":"evener\/(navigation|attention|notices)\//.test(frame) &&
  !frame.includes('futureField');

/** A client that shows frames as the text they came in. It closes when its test ends. */
export class Wire {
  readonly frames: string[] = [];
  readonly closed: Promise<number>;

  private constructor(readonly socket: WebSocket) {
    socket.on('message', (data: Buffer) => this.frames.push(data.toString()));
    socket.on('error', () => {});
    this.closed = new Promise((resolve) => socket.once('close', resolve));
    onTestFinished(() => socket.terminate());
  }

  static async connect(fleet: TestFleet, capabilities: object = {}, replica = fleet.live[0]!) {
    const headers = { authorization: `Bearer ${fleet.token}` };
    const wire = new Wire(new WebSocket(`${replica.url}/rpc`, { headers, maxPayload: 0 }));
    await once(wire.socket, 'open');
    await wire.call('initialize', { protocolVersion: APPWIRE_VERSION, capabilities });
    return wire;
  }

  /** Sends a frame and returns the next that carries this id. */
  exchange(frame: string | Buffer, id: string) {
    return new Promise<string>((resolve) => {
      const onMessage = (data: Buffer) => {
        if (!data.toString('latin1', 0, 64).startsWith(`{"id":${id},`)) return;
        this.socket.off('message', onMessage);
        resolve(data.toString());
      };
      this.socket.on('message', onMessage).send(frame, { binary: false });
    });
  }

  async call(method: string, params: unknown = {}) {
    const id = `"${method}"`;
    return JSON.parse(
      await this.exchange(`{"id":${id},"method":${id},"params":${JSON.stringify(params)}}`, id),
    );
  }

  async follow(ref: string) {
    expect(await this.call('thread/read', { ref, subscribe: true })).toHaveProperty('result');
    return this;
  }

  /** Those that came from a host. */
  get notifications() {
    return this.frames.filter((frame) => frame.startsWith('{"method"') && !isDroversOwn(frame));
  }
}

export async function tokenWith(fleet: TestFleet, scopes: string[], selector: object = {}) {
  const token = mintToken();
  await fleet.sql('insert into tokens (name, hash, scopes, selector) values ($1, $2, $3, $4)', [
    token.slice(-8),
    hashToken(token),
    scopes,
    JSON.stringify(selector),
  ]);
  return token;
}
