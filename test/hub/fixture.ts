import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { test as base, expect } from 'vitest';
import { AppWireClient } from '#appwire/client';
import { dialAppWire } from '#appwire/dial';
import { splitLines } from '#appwire/lines';
import type { Thread, ThreadItem, ThreadReadResult, Turn } from '#appwire/threads';

const root = fileURLToPath(new URL('../..', import.meta.url));
const changedAt = (path: string) =>
  fs.statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;
const sources = ['apps/hub', 'libs/appwire'].flatMap((folder) =>
  fs.readdirSync(join(root, folder), { recursive: true }).map((file) => join(folder, String(file))),
);
// Every test file loads this module, and a build for each would take longer than their tests.
if (sources.some((source) => changedAt(source) >= changedAt('dist/hub.cjs'))) {
  execFileSync(process.execPath, ['scripts/build.mjs', 'hub.cjs'], { cwd: root });
}
const built = fs.readFileSync(join(root, 'dist/hub.cjs'), 'utf8');

export const says = (command: string) => [{ type: 'text', text: command }];

/** A shell line that blocks until the test calls `host.release(name)`. */
export const waitFor = (name: string) => `until [ -e ${name} ]; do sleep 0.02; done`;

/** A zombie counts as ended: nothing may reap orphans in a container. */
export function isRunning(pid: number): boolean {
  try {
    return !/\) Z /.test(fs.readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

/** A client that records what it is told. */
export class Client {
  readonly heard: { method: string; params: any }[] = [];

  constructor(readonly wire: AppWireClient) {
    wire.onNotification((method, params) => this.heard.push({ method, params }));
  }

  call(method: string, params: object = {}): Promise<any> {
    return this.wire.request(method, params);
  }

  /** The error that a call must end in. */
  refusal(method: string, params: object = {}): Promise<any> {
    return this.call(method, params).then(
      () => expect.unreachable(`${method} succeeded`),
      (error) => ({ code: error.code, message: error.message, ...error.data }),
    );
  }

  paramsOf(method: string): any[] {
    return this.heard.filter((frame) => frame.method === method).map((frame) => frame.params);
  }

  get streamed(): string {
    return this.paramsOf('overlay/delta').reduce((all, { delta }) => all + delta, '');
  }

  read(thread: Thread, params: object = {}): Promise<ThreadReadResult> {
    return this.call('thread/read', { ref: thread.evener.ref, includeTurns: true, ...params });
  }

  async lastTurn(thread: Thread): Promise<Turn | undefined> {
    return (await this.read(thread)).thread.turns?.at(-1);
  }

  send(thread: Thread, command: string, clientMutationId?: string): Promise<any> {
    return this.call('turn/start', { ...mutation(thread, clientMutationId), input: says(command) });
  }

  /** Waits for the running turn to end, and returns its command's item. */
  async outcome(thread: Thread): Promise<ThreadItem> {
    const status = async () => (await this.lastTurn(thread))?.status;
    await expect.poll(status, { interval: 10 }).not.toBe('inProgress');
    return (await this.lastTurn(thread))!.items!.at(-1)!;
  }

  /** Every byte of a tool call's output. */
  async wholeOutput(thread: Thread, item: ThreadItem): Promise<Buffer> {
    const { id: outputId, start, end } = item.drover!.output!;
    const pages: Buffer[] = [];
    for (let offset = start; offset < end; offset += pages.at(-1)!.length) {
      const params = { ref: thread.evener.ref, outputId, offset };
      pages.push(Buffer.from((await this.call('drover/output/read', params)).data, 'base64'));
      expect(pages.at(-1)!.length).toBeGreaterThan(0);
    }
    return Buffer.concat(pages);
  }

  async run(thread: Thread, command: string): Promise<ThreadItem> {
    await this.send(thread, command);
    return this.outcome(thread);
  }
}

export function mutation(thread: Thread, clientMutationId: string = randomUUID()) {
  return { ref: thread.evener.ref, expectedInstanceId: thread.evener.instanceId, clientMutationId };
}

/** A temporary home with the built hub installed in it. */
export class Host {
  readonly #base = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'drover-hub-')));
  // Long enough that no session's socket path fits in a socket address.
  readonly home = join(this.#base, 'a-long-home-directory-'.repeat(4));
  readonly stateRoot = join(this.home, '.local/state/evener');
  readonly executable = join(this.home, 'evener');
  readonly env: NodeJS.ProcessEnv = { PATH: process.env.PATH, HOME: this.home };
  readonly #children: ChildProcess[] = [];
  hub: ChildProcess | undefined;
  log = '';

  constructor() {
    fs.mkdirSync(join(this.home, '.config/evener'), { recursive: true });
    this.configure('');
    this.install('1.0.0');
  }

  configure(toml: string): void {
    fs.writeFileSync(join(this.home, '.config/evener/hub.toml'), `addr = "127.0.0.1:0"\n${toml}`);
  }

  install(version: string, edit = (source: string) => source): void {
    const source = edit(built.replace('"dev"', JSON.stringify(version)));
    fs.writeFileSync(`${this.executable}.new`, source, { mode: 0o755 });
    fs.renameSync(`${this.executable}.new`, this.executable);
  }

  spawn(...args: string[]) {
    const child = spawn(this.executable, args, { env: this.env, cwd: this.home });
    child.stdin.on('error', () => {});
    this.#children.push(child);
    return child;
  }

  async run(...args: string[]) {
    return finished(this.spawn(...args));
  }

  async endpoint(...args: string[]): Promise<any> {
    return JSON.parse((await this.run('hub', 'endpoint', '--json', ...args)).stdout);
  }

  async start(...args: string[]): Promise<void> {
    const hub = (this.hub = this.spawn('hub', ...args));
    this.log = '';
    for (const stream of [hub.stdout, hub.stderr]) stream.on('data', (data) => (this.log += data));
    await expect.poll(() => this.log, { interval: 10 }).toContain('is listening');
  }

  async stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<number | null> {
    this.hub!.kill(signal);
    return (await once(this.hub!, 'exit'))[0];
  }

  readState(name: string): string {
    return fs.readFileSync(join(this.stateRoot, name), 'utf8');
  }

  get origin(): string {
    return JSON.parse(this.readState('hub-endpoint.json')).loopback_url;
  }

  /** Connects as a controller does. */
  async bridge(): Promise<Client> {
    const child = this.spawn('hub', 'attach', '--stdio');
    const wire = new AppWireClient({
      send: (frame) => child.stdin.write(`${frame}\n`),
      close: () => child.stdin.end(),
    });
    const feed = splitLines((line) => wire.receive(line));
    child.stdout.on('data', feed);
    child.on('close', () => wire.close());
    await wire.initialize({ name: 'test', version: '1' });
    return new Client(wire);
  }

  async dialOnly(): Promise<Client> {
    const authorization = `Bearer ${this.readState('auth-token').trim()}`;
    return new Client(await dialAppWire(`${this.origin}/rpc`, { authorization }));
  }

  async dial(): Promise<Client> {
    const client = await this.dialOnly();
    await client.wire.initialize({ name: 'test', version: '1' });
    return client;
  }

  async startThread(client: Client, command?: string): Promise<Thread> {
    const input = command === undefined ? undefined : says(command);
    return (await client.call('thread/start', { cwd: this.home, input })).thread;
  }

  release(name: string): void {
    fs.writeFileSync(join(this.home, name), '');
  }

  sessionDirectory(thread: Thread): string {
    return join(this.stateRoot, 'sessions', thread.id);
  }

  /** The processes whose command line mentions a path. */
  pidsUsing(path: string): number[] {
    const mentions = (pid: number) => {
      try {
        return fs.readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes(path);
      } catch {
        return false;
      }
    };
    return fs.readdirSync('/proc').map(Number).filter(Number.isInteger).filter(mentions);
  }

  sessionPid(thread: Thread): number {
    const pids = this.pidsUsing(this.sessionDirectory(thread));
    expect(pids).toHaveLength(1);
    return pids[0]!;
  }

  async remove(): Promise<void> {
    for (const child of this.#children) child.kill('SIGKILL');
    fs.rmSync(this.#base, { recursive: true, force: true, maxRetries: 5 });
    await expect.poll(() => this.pidsUsing(this.#base)).toEqual([]);
  }
}

export async function finished(child: ReturnType<Host['spawn']>) {
  const [stdout, stderr, [code]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, 'close'),
  ]);
  return { code, stdout, stderr };
}

export const test = base.extend<{ host: Host; client: Client }>({
  async host({}, use) {
    const host = new Host();
    await use(host);
    await host.remove();
  },
  /** A client of the host's running hub. */
  async client({ host }, use) {
    await host.start();
    await use(await host.dial());
  },
});
