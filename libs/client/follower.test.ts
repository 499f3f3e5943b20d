import { expect, test } from 'vitest';
import { AppWireClient } from '#appwire/client';
import { NoReply } from '#appwire/errors';
import { Follower } from './follower.ts';
import { Rpc } from './rpc.ts';

/** Each call goes to `onCall`, which answers through `say` or closes the client. */
class FakeRpc extends Rpc {
  client!: AppWireClient;
  calls = 0;

  constructor(private readonly onCall: (id: number, rpc: FakeRpc) => void) {
    super({ forMs: 5000 });
  }

  say(frame: object) {
    this.client.receive(JSON.stringify(frame));
  }

  protected async open() {
    const send = (text: string) => {
      this.calls++;
      this.onCall(JSON.parse(text).id, this);
    };
    return (this.client = new AppWireClient({ send, close: () => {} }));
  }
}

const thread = { id: 'one', status: { type: 'active' }, evener: { ref: 'a:1' } };
const delta = (text: string, ref = 'a:1') => ({ method: 'overlay/delta', params: { ref, text } });

async function textsOf(follower: Follower) {
  const texts = [];
  for await (const { params } of follower.notifications()) texts.push(params.text);
  return texts;
}

test('after a lost answer, only a call that the host deduplicates is sent again', async () => {
  const losingOne = () =>
    new FakeRpc((id, rpc) => (rpc.calls === 1 ? rpc.client.close() : rpc.say({ id, result: 1 })));
  expect(await losingOne().call('turn/start', {})).toBe(1);
  const rpc = losingOne();
  await expect(rpc.callOnce('thread/start', {})).rejects.toBeInstanceOf(NoReply);
  expect(rpc.calls).toBe(1);
});

test('any call is sent again after a rate limit', async () => {
  const error = { code: -32014, message: 'wait', data: { droverCode: 'too_many_requests' } };
  const rpc = new FakeRpc((id) => rpc.say(rpc.calls === 1 ? { id, error } : { id, result: 1 }));
  expect(await rpc.callOnce('thread/start', {})).toBe(1);
});

test('notifications begin exactly at the answer, under either ref, and end at a resync', async () => {
  const rpc = new FakeRpc((id) => {
    rpc.say(delta('before', 'a:2'));
    rpc.say({ id, result: { thread } });
    rpc.say(delta('after'));
    rpc.say(delta('of another session', 'a:3'));
    rpc.say({ method: 'evener/thread/resync', params: { ref: 'a:2', text: 'resync' } });
    rpc.say(delta('after a gap'));
  });
  const follower = new Follower(rpc, 'a:2');
  await follower.read();
  expect(await textsOf(follower)).toEqual(['after', 'resync']);
});

test('a reader that falls far behind gets what was queued, and has to read again', async () => {
  const rpc = new FakeRpc((id) => rpc.say({ id, result: { thread } }));
  const follower = new Follower(rpc, 'a:1');
  await follower.read();
  for (let count = 0; count < 6; count++) rpc.say(delta('x'.repeat(8 * 1024 * 1024)));
  expect((await textsOf(follower)).length).toBe(4);
});
