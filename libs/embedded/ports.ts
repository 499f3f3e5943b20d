import { randomInt } from 'node:crypto';
import { createServer } from 'node:net';
import { SetupError } from './errors.ts';

export const LOOPBACK = '127.0.0.1';

// Below the kernel's ephemeral range, so that no outgoing connection takes the port before its
// server listens, or while the server restarts.
const FIRST_PORT = 12_000;
const END_PORT = 32_000;
const ATTEMPTS = 100;

/** A loopback port on which nothing listens at the moment. */
export async function freePort(): Promise<number> {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const port = randomInt(FIRST_PORT, END_PORT);
    if (await canListen(port)) return port;
  }
  throw new SetupError(`Cannot listen on ${LOOPBACK}. Check that the loopback interface is up.`);
}

function canListen(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer();
    server.once('error', () => resolve(false));
    server.listen(port, LOOPBACK, () => server.close(() => resolve(true)));
  });
}
