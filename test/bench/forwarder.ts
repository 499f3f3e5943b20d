// The least that a relay can be: one bridge over ssh2, each frame parsed, rewritten and sent on.
// It has no authentication, no cut and no bounds, and every client hears every notification.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { AddressInfo } from 'node:net';
import ssh2, { type ClientChannel } from 'ssh2';
import { type WebSocket, WebSocketServer } from 'ws';
import { splitLines } from '#appwire/lines';

export interface ForwarderSettings {
  name: string;
  port: number;
  user: string;
  keyPath: string;
  /** Base64, as in known_hosts. */
  hostKey: string;
}

const { name, port, user, keyPath, hostKey }: ForwarderSettings = JSON.parse(process.argv[2] ?? '');
process.on('disconnect', () => process.exit(0));

const ssh = new ssh2.Client();
ssh.connect({
  host: '127.0.0.1',
  port,
  username: user,
  privateKey: readFileSync(keyPath),
  hostVerifier: (key: Buffer) => key.toString('base64') === hostKey,
});
ssh.setNoDelay(true);
await once(ssh, 'ready');
const bridge = await new Promise<ClientChannel>((resolve, reject) =>
  ssh.exec('exec "$HOME/.local/bin/evener" hub attach --stdio', (error, channel) =>
    error ? reject(error) : resolve(channel),
  ),
);

const server = new WebSocketServer({ host: '127.0.0.1', port: 0 });
const callers = new Map<number, { client: WebSocket; id: unknown }>();
let nextId = 1;
let isInitialized = false;

function rename(holder: { ref?: string } | undefined, source: string): void {
  if (holder?.ref) holder.ref = source + holder.ref.slice(holder.ref.indexOf(':'));
}

server.on('connection', (client) => {
  client.on('error', () => client.terminate());
  client.on('message', (data: Buffer) => {
    const request = JSON.parse(data.toString());
    // A connection to the hub is initialized once, and this one is shared.
    if (request.method === 'initialize' && isInitialized) request.method = 'ping';
    isInitialized = true;
    rename(request.params, 'local');
    callers.set(nextId, { client, id: request.id });
    bridge.write(`${JSON.stringify({ ...request, id: nextId++ })}\n`);
  });
});

bridge.on(
  'data',
  splitLines((line) => {
    const message = JSON.parse(line);
    rename(message.params ?? message.result?.thread?.evener, name);
    const caller = callers.get(message.id);
    if (caller) {
      callers.delete(message.id);
      caller.client.send(JSON.stringify({ ...message, id: caller.id }));
    } else {
      const text = JSON.stringify(message);
      for (const client of server.clients) client.send(text);
    }
  }),
);

await once(server, 'listening');
process.send?.((server.address() as AddressInfo).port);
