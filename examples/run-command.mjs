// Runs one command in a new session on a host, and prints its output.
// DROVER_URL=http://127.0.0.1:9280 DROVER_TOKEN=... node examples/run-command.mjs HOST DIRECTORY COMMAND
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { WebSocket } from 'ws';

const [source, cwd, text] = process.argv.slice(2);
const { DROVER_URL, DROVER_TOKEN } = process.env;
if (!text || !DROVER_URL || !DROVER_TOKEN) {
  console.error('Set DROVER_URL and DROVER_TOKEN, and give a host, a directory and a command.');
  process.exit(2);
}

const socket = new WebSocket(new URL('/rpc', DROVER_URL), {
  headers: { authorization: `Bearer ${DROVER_TOKEN}` },
});
const fail = (message) => {
  console.error(message);
  process.exit(1);
};
socket.on('error', (error) => fail(error.message));
socket.on('close', (code) => fail(`The connection closed (${code}).`));
socket.on('message', (/** @type {Buffer} */ data) => {
  const { id, error, result } = JSON.parse(data.toString());
  if (error) fail(error.message);
  socket.emit(id === undefined ? 'notification' : `answer ${id}`, result);
});

let lastId = 0;
async function call(method, params) {
  const id = ++lastId;
  socket.send(JSON.stringify({ id, method, params }));
  const [result] = await once(socket, `answer ${id}`);
  return result;
}

await once(socket, 'open');
await call('initialize', {
  protocolVersion: 'evener-appwire-v7',
  clientInfo: { name: 'example', version: '1' },
  capabilities: { experimentalApi: false },
});
socket.send(JSON.stringify({ method: 'initialized', params: {} }));

// Starting a session subscribes this connection to it.
const { thread } = await call('thread/start', { source, cwd });
const { ref, instanceId } = thread.evener;
const { turn } = await call('turn/start', {
  ref,
  expectedInstanceId: instanceId,
  clientMutationId: randomUUID(),
  input: [{ type: 'text', text }],
});

// Reading again after each notification is the simplest way to be right, resyncs included.
for (;;) {
  const changed = once(socket, 'notification');
  const { thread } = await call('thread/read', { ref, includeTurns: true, subscribe: true });
  const current = thread.turns?.find(({ id }) => id === turn.id);
  if (current && current.status !== 'inProgress') {
    const command = current.items.find(({ type }) => type === 'commandExecution');
    await call('thread/shutdown', { ref });
    process.stdout.write(command?.output ?? '', () => process.exit(command?.exitCode ?? 1));
    break;
  }
  await changed;
}
