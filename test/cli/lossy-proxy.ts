import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { onTestFinished } from 'vitest';

/** Stands in front of a loopback port for one test, and loses what it is told to. */
export async function startLossyProxy(port: number | string) {
  const sockets = new Set<Socket>();
  let toLose: string | undefined;
  const proxy = {
    url: '',
    isDown: false,
    lost: 0,
    /** Cuts the connection in place of the next answer that holds this text. */
    loseAnswerWith: (text: string) => void (toLose = text),
    goDown() {
      proxy.isDown = true;
      for (const socket of sockets) socket.destroy();
    },
  };
  const server = createServer((client) => {
    if (proxy.isDown) return void client.destroy();
    const upstream = connect(Number(port), '127.0.0.1');
    for (const socket of [client, upstream]) sockets.add(socket.on('error', () => {}));
    client.on('close', () => upstream.destroy()).pipe(upstream);
    upstream.on('close', () => client.end());
    upstream.on('data', (chunk) => {
      if (toLose === undefined || !chunk.includes(toLose)) return void client.write(chunk);
      toLose = undefined;
      proxy.lost += 1;
      client.destroy();
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  proxy.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  onTestFinished(() => {
    proxy.goDown();
    server.close();
  });
  return proxy;
}
