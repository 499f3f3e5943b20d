// The ways that a server lets a client in. Those that sshd has only through PAM are scripted.
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import ssh2, { type AuthContext, type Connection } from 'ssh2';
import { expect, onTestFinished, test } from 'vitest';
import { connectSsh } from '#ssh/connect';
import { generateKeyPair, publicKeyOf } from '#ssh/keys';
import { poolTo, run, startMachine } from './machine.ts';

const key = generateKeyPair('login').privateKey;
const second = generateKeyPair('second').privateKey;

type Admit = (context: AuthContext, connection: Connection) => void;

async function logInTo(
  admit: Admit,
  { banner = undefined as string | undefined, ms = 30_000 } = {},
) {
  const server = new ssh2.Server({ hostKeys: [second], banner }, (connection) => {
    connection.on('authentication', (context) => admit(context, connection)).on('error', () => {});
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  const { port } = server.address() as AddressInfo;
  const session = await connectSsh({
    name: 'box',
    address: `127.0.0.1:${port}`,
    host: '127.0.0.1',
    port,
    user: 'ci',
    jumps: [],
    keys: () => [key],
    hostKey: undefined,
    pinHostKey: async (seen) => seen,
    timeoutMs: ms,
  });
  session.close();
  return session;
}

/** Wants each of `steps` in turn. Keyboard-interactive asks `prompts`. */
function requiring(steps: ('publickey' | 'keyboard-interactive')[], prompts: string[] = []): Admit {
  return (context) => {
    const pass = () => {
      steps.shift();
      if (steps.length === 0) context.accept();
      else context.reject(steps.slice(0, 1), true);
    };
    if (context.method !== steps[0]) context.reject(steps.slice(0, 1));
    else if (context.method === 'keyboard-interactive') context.prompt(prompts, pass);
    else if (context.method === 'publickey' && !context.signature) context.accept();
    else pass();
  };
}

test('a server that asks for nothing is entered, and no key is taken to be authorised', async () => {
  const onlyNone: Admit = (context) =>
    context.method === 'none' ? context.accept() : context.reject(['none']);

  expect((await logInTo(onlyNone, { banner: 'Welcome' })).key).toBeUndefined();
  expect((await logInTo((context) => context.accept())).key).toBeUndefined();
});

test.each([
  [['keyboard-interactive'], undefined],
  [['publickey', 'keyboard-interactive'], key],
  [['keyboard-interactive', 'publickey'], key],
] as const)('%j with no prompt is passed', async (steps, accepted) => {
  expect((await logInTo(requiring([...steps]))).key).toBe(accepted);
});

test('a question is quoted, and the key is not blamed for it', async () => {
  await expect(
    logInTo(requiring(['publickey', 'keyboard-interactive'], ['Verification\u001b code: '])),
  ).rejects.toMatchObject({
    code: 'host_auth_failed',
    message:
      'box does not let user "ci" in: it accepts the key, and then asks "Verification code:".',
  });
});

test('a method that Drover lacks is named', async () => {
  await expect(logInTo((context) => context.reject(['hostbased']))).rejects.toThrow(
    'it asks for hostbased',
  );
});

test('a banner explains a server that hangs up, or that waits for an approval', async () => {
  const banner = 'policy does not permit you\r\n';
  await expect(logInTo((_context, connection) => connection.end(), { banner })).rejects.toThrow(
    'It said "policy does not permit you"',
  );
  await expect(logInTo(() => {}, { banner: 'Approve it in a browser', ms: 1500 })).rejects.toThrow(
    'It said "Approve it in a browser"',
  );
});

test('an sshd that wants two keys gets two, and says so when there is one', async () => {
  const machine = await startMachine(['AuthenticationMethods publickey,publickey']);
  await machine.authorise(publicKeyOf(second));

  const both = poolTo(machine, { keys: () => [machine.privateKey, key, second] });
  expect([await run(both, 'echo in'), await both.acceptedKey()]).toEqual([
    'in',
    machine.privateKey,
  ]);
  await expect(run(poolTo(machine), 'true')).rejects.toThrow('then asks for a second key');
});

test('an sshd with only post-quantum key exchange gets advice that can be followed', async () => {
  const failureWith = async (algorithm: string) =>
    run(poolTo(await startMachine([`KexAlgorithms ${algorithm}`])), 'true').catch((error) => error);

  const { message, next } = await failureWith('sntrup761x25519-sha512@openssh.com');

  expect(message).toContain('offers only sntrup761x25519-sha512@openssh.com');
  expect(next).toContain('curve25519-sha256');
  expect(next).not.toContain('Node');
});
