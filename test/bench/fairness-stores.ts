// Callers that are greedy for Postgres.
import { EventEmitter, once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import { mapConcurrently } from '#async/map-concurrently';
import { type Rest, Rpc } from '#test/support/clients';
import type { FairnessCase } from './fairness-case.ts';
import { COMMON_WORD } from './search-seed.ts';

const SOCKETS = 4;
const CALLS_PER_SOCKET = 250;
const STREAMS = 3000;
const OPENING_AT_ONCE = 50;

type Call = () => Promise<unknown>;

async function open({ url, token }: Rest, path: string): Promise<IncomingMessage> {
  const request = get(url + path, { agent: false, headers: { authorization: `Bearer ${token}` } });
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  return response.on('error', () => {}).resume();
}

/** `connect` gives one socket's way to call. A caller that is refused stops. */
function flood(name: string, connect: (greedy: Rest) => Promise<Call>): FairnessCase {
  return {
    name: `A host list, beside 1,000 ${name}`,
    async prepare({ api }) {
      const [greedy, other] = [await api.withToken(['read']), await api.withToken(['read'])];
      return {
        other: () => other.get('/v1/hosts'),
        async startLoad() {
          const sockets = await Promise.all(Array.from({ length: SOCKETS }, () => connect(greedy)));
          const [ended, progress] = [new AbortController(), new EventEmitter()];
          const keepCalling = async (call: Call): Promise<void> => {
            while (!ended.signal.aborted) await call().finally(() => progress.emit('answered'));
          };
          const loops = sockets.flatMap((call) =>
            Array.from({ length: CALLS_PER_SOCKET }, () => keepCalling(call).catch(() => {})),
          );
          await once(progress, 'answered');
          return async () => {
            ended.abort();
            await api.ok('DELETE', `/v1/tokens/${greedy.id}`);
            await Promise.all(loops);
          };
        },
      };
    },
  };
}

function overSocket(method: string, params: object): (greedy: Rest) => Promise<Call> {
  return async ({ url, token }) => {
    const rpc = await Rpc.connect(url, token);
    return () => rpc.call(method, params);
  };
}

const eventStreams: FairnessCase = {
  name: "An event's delay, beside 3,000 event streams",
  async prepare({ api }) {
    const [greedy, other] = [await api.withToken(['read']), await api.withToken(['read'])];
    const stream = await open(other, '/v1/events?follow=true&type=token.created');
    return {
      async other() {
        const name = `mark-${performance.now()}`;
        const arrived = new Promise<void>((resolve) =>
          stream.on('data', function listener(chunk: Buffer) {
            if (!chunk.includes(name)) return;
            stream.off('data', listener);
            resolve();
          }),
        );
        await Promise.all([api.withToken(['read'], { name }), arrived]);
      },
      async startLoad() {
        // Half are alike, and each of the others has a filter of its own.
        const filters = Array.from({ length: STREAMS }, (_, n) => (n % 2 ? `&actor=${n}` : ''));
        const streams = await mapConcurrently(filters, OPENING_AT_ONCE, (filter) =>
          open(greedy, `/v1/events?follow=true${filter}`),
        );
        return () => streams.forEach((each) => each.destroy());
      },
    };
  },
};

export const STORE_CASES: FairnessCase[] = [
  flood('searches', overSocket('evener/search', { query: COMMON_WORD })),
  flood('session lists', overSocket('thread/list', { searchTerm: 'no such title' })),
  flood('searches over REST', async (greedy) => () => greedy.get(`/v1/search?q=${COMMON_WORD}`)),
  eventStreams,
];
