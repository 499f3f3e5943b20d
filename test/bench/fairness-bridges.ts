// A greedy caller, a frozen session and a frozen hub, on hosts that run the bundled hub.
import type { SshHost } from '#embedded/sshd';
import { Rpc } from '#test/support/clients';
import { hubRecord, sessionPid, type TestFleet } from '#test/support/fleet';
import type { FairnessCase } from './fairness-case.ts';

const GREEDY_READS = 200;
const FROZEN_READERS = 20;

type Session = { evener: { ref: string } };

let release: Promise<unknown> | undefined;
let sharedHost: Promise<SshHost> | undefined;

async function attach(fleet: TestFleet, name: string, labels: object = {}): Promise<SshHost> {
  await (release ??= fleet.addRelease('1.0.0'));
  return fleet.attachHost(name, { labels });
}

async function connect({ api }: TestFleet): Promise<Rpc> {
  const { url, token } = await api.withToken(['read', 'sessions:write']);
  return Rpc.connect(url, token);
}

/** Two tokens' sockets, and a session for each on one host. */
async function neighbours(fleet: TestFleet) {
  const host = await (sharedHost ??= attach(fleet, 'shared'));
  const [greedy, other] = [await connect(fleet), await connect(fleet)];
  const [theirs, own] = [await greedy.startSession(host), await other.startSession(host)];
  return { host, greedy, other, theirs: theirs as Session, own: own as Session };
}

function read(client: Rpc, { evener: { ref } }: Session): Promise<unknown> {
  return client.call('thread/read', { ref, includeTurns: true });
}

/** Resolves once Drover has taken the first `count` reads, with the function that stops them. */
async function keepReading(client: Rpc, session: Session, count: number) {
  const ended = new AbortController();
  const loops = Array.from({ length: count }, async () => {
    while (!ended.signal.aborted) await read(client, session).catch(() => {});
  });
  await client.call('ping');
  return async () => {
    ended.abort();
    await Promise.all(loops);
  };
}

/** Returns the function that lets the process go on. */
function freeze(pid: number): () => void {
  process.kill(pid, 'SIGSTOP');
  return () => process.kill(pid, 'SIGCONT');
}

const greedyReader: FairnessCase = {
  name: `A read, beside ${GREEDY_READS} reads on the same host`,
  async prepare(fleet) {
    const { greedy, other, theirs, own } = await neighbours(fleet);
    return {
      other: () => read(other, own),
      startLoad: () => keepReading(greedy, theirs, GREEDY_READS),
    };
  },
};

function besideFrozen(
  what: string,
  act: (client: Rpc, own: Session) => Promise<unknown>,
): FairnessCase {
  return {
    name: `${what}, beside a frozen session with ${FROZEN_READERS} readers`,
    async prepare(fleet) {
      const { host, greedy, other, theirs, own } = await neighbours(fleet);
      return {
        other: () => act(other, own),
        async startLoad() {
          const thaw = freeze(await sessionPid(host, theirs.evener.ref));
          const stop = await keepReading(greedy, theirs, FROZEN_READERS);
          return () => {
            thaw();
            return stop();
          };
        },
      };
    },
  };
}

async function runTurn(client: Rpc, session: Session): Promise<void> {
  const ended = new Promise<void>((resolve) => {
    const stop = client.client.onNotification((method, params) => {
      const { status } = params as { status?: { type: string } };
      if (method !== 'thread/status/changed' || status?.type !== 'idle') return;
      stop();
      resolve();
    });
  });
  await client.startTurn(session, 'true');
  await ended;
}

const frozenHub: FairnessCase = {
  name: 'A start by selector, once a frozen hub that matches is already offline',
  async prepare(fleet) {
    const { api } = fleet;
    const frozen = await attach(fleet, 'frozen', { pool: 'starts' });
    await attach(fleet, 'healthy', { pool: 'starts' });
    const client = await connect(fleet);
    return {
      async other() {
        const { ref } = await api.post('/v1/sessions', { selector: 'pool=starts' });
        await client.call('thread/shutdown', { ref });
      },
      async startLoad() {
        const thaw = freeze((await hubRecord(frozen)).pid);
        const { body } = await api.send('POST', '/v1/sessions', { host: frozen.name, cwd: '/' });
        if (body.code === 'outcome_unknown' && body.detail.includes('went offline')) return thaw;
        thaw();
        throw new Error(`a start on the frozen hub ended with ${JSON.stringify(body)}`);
      },
    };
  },
};

export const BRIDGE_CASES: FairnessCase[] = [
  greedyReader,
  besideFrozen('A read', read),
  besideFrozen('A turn', runTurn),
  frozenHub,
];
