import { randomUUID } from 'node:crypto';
import { Readable } from 'node:stream';
import { expect } from 'vitest';
import type { Method } from '#api/routes/route';
import type { AppWireClient } from '#appwire/client';
import { dialAppWire } from '#appwire/dial';
import { nodeTransport } from '#cli/client/node-transport';
import { Client, HOST_WORK } from '#client/client';
import { fetchTransport } from '#client/transport';

/** Calls the REST API, once. `send` shows the raw response, and `ok` returns the body of a 2xx. */
export class Rest {
  constructor(
    readonly url: string,
    readonly token: string,
  ) {}

  async send(method: string, path: string, body?: unknown, headers: Record<string, string> = {}) {
    const binary = Buffer.isBuffer(body);
    const response = await fetch(this.url + path, {
      method,
      headers: {
        authorization: `Bearer ${this.token}`,
        ...(body !== undefined && {
          'content-type': binary ? 'application/octet-stream' : 'application/json',
        }),
        ...headers,
      },
      body: binary ? body : JSON.stringify(body),
    });
    const text = await response.text();
    return {
      status: response.status,
      headers: response.headers,
      body: (text && JSON.parse(text)) as any,
    };
  }

  async ok(method: string, path: string, body?: unknown): Promise<any> {
    const client = new Client({
      url: this.url,
      token: this.token,
      transport: Buffer.isBuffer(body) ? nodeTransport : fetchTransport,
    });
    const content = Buffer.isBuffer(body)
      ? { upload: { open: () => Readable.from([body]), size: body.length } }
      : { json: JSON.stringify(body) };
    try {
      return (await client.sendAndRead(method as Method, path, { ...content, ...HOST_WORK })).reply;
    } catch (error) {
      throw new Error(`${method} ${path}: ${JSON.stringify(error)}`);
    }
  }

  get(path: string) {
    return this.ok('GET', path);
  }

  post(path: string, body?: unknown) {
    return this.ok('POST', path, body);
  }

  /** A client with a new token that this one has created. */
  async withToken(scopes: string[], fields: object = {}) {
    const { id, token } = await this.post('/v1/tokens', { name: 'test', scopes, ...fields });
    return Object.assign(new Rest(this.url, token), { id: id as string });
  }

  host(name: string) {
    return this.get(`/v1/hosts/${name}`);
  }

  /** Plans and starts a deploy, and returns the operation without waiting for it. */
  async startDeploy(name: string, options: object = {}) {
    const planned = await this.post(`/v1/hosts/${name}/plan`, options);
    expect(planned).toMatchObject({ outcome: 'planned' });
    return this.post(`/v1/hosts/${name}/deploy`, { token: planned.token });
  }

  async finished({ id }: { id: string }, timeout = 40_000) {
    let operation: any;
    await expect
      .poll(async () => (operation = await this.get(`/v1/operations/${id}`)), {
        timeout,
        interval: 200,
      })
      .toHaveProperty('result');
    return operation;
  }

  async deploy(name: string, options: object = {}) {
    return this.finished(await this.startDeploy(name, options));
  }
}

/** An initialised AppWire connection that keeps every notification. */
export class Rpc {
  readonly notifications: { method: string; params: any }[] = [];
  handshake: any;

  private constructor(readonly client: AppWireClient) {
    client.onNotification((method, params) => this.notifications.push({ method, params }));
  }

  static async connect(url: string, token: string, headers: Record<string, string> = {}) {
    const rpc = new Rpc(
      await dialAppWire(`${url}/rpc`, { authorization: `Bearer ${token}`, ...headers }),
    );
    rpc.handshake = await rpc.client.initialize({ name: 'test', version: '0' });
    return rpc;
  }

  call(method: string, params: unknown = {}) {
    return this.client.request<any>(method, params, 60_000);
  }

  /** The error that the call must fail with, flattened: `{ code, message, info, ...data }`. */
  async refusal(method: string, params: unknown = {}) {
    const outcome = await this.call(method, params).then(
      (result) => ({ result }),
      (error) => ({ error }),
    );
    if ('result' in outcome)
      throw new Error(`${method} succeeded: ${JSON.stringify(outcome.result)}`);
    const { code, message, data } = outcome.error;
    return { code, message, info: data?.evenerErrorInfo, ...data };
  }

  received(method: string) {
    return this.notifications
      .filter((entry) => entry.method === method)
      .map((entry) => entry.params);
  }

  async startSession(host: { name: string; home: string }, params: object = {}) {
    return (await this.call('thread/start', { source: host.name, cwd: host.home, ...params }))
      .thread;
  }

  startTurn(thread: any, text: string, clientMutationId: string = randomUUID()) {
    return this.call('turn/start', {
      ref: thread.evener.ref,
      expectedInstanceId: thread.evener.instanceId,
      clientMutationId,
      input: [{ type: 'text', text }],
    });
  }

  /** Waits until the session's history shows this turn ended, and returns its command. */
  async finishedCommand(thread: any, turnId: string) {
    let turn: any;
    const read = async () => {
      const result = await this.call('thread/read', { ref: thread.evener.ref, includeTurns: true });
      turn = result.thread.turns.find((candidate: any) => candidate.id === turnId);
      return turn?.status;
    };
    await expect.poll(read).toMatch(/completed|failed|interrupted/);
    return {
      ...turn.items.find((item: any) => item.type === 'commandExecution'),
      turnStatus: turn.status,
    };
  }
}
