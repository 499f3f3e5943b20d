import { canSee } from '#api/actor';
import { invalidRequest } from '#api/error';
import type { Members } from '#appwire/members';
import { LOCAL_SOURCE } from '#appwire/protocol';
import { formatRef } from '#appwire/refs';
import { scan, type Shape } from '#appwire/scan';
import { arrayOf, type Parts, pick, shapeOf, sizeOf, small, splice } from '#appwire/splice';
import { inSlices, type Work } from '#appwire/work';
import { pause } from '#async/repeat';
import type { HostCache, CachedHost } from '#connections/host-cache';
import type { Links } from '#connections/links';
import { requireRef } from './address.ts';
import type { Call } from './call.ts';
import { ForeignRef, fromHost, type Origin } from './rewrite.ts';
import { typeShape } from './shapes.ts';

/** A host that takes longer, its dialling included, is left out. */
const HOST_TIMEOUT_MS = 3_000;
const MAX_REFS = 500;
const MAX_PARAMS_BYTES = 64 * 1024;
const MAX_HOST_BYTES = 2 * 1024 * 1024;
const MAX_HOST_ROWS = 5000;
const MAX_RESULT_BYTES = 32 * 1024 * 1024;

const ROW_REF = shapeOf({ ref: 'ref', identity: { ref: 'ref' } });
const DEFAULT_TIMEOUT = shapeOf({ defaultTimeoutMillis: 'millis' });

interface Row {
  ref: string;
  text: Buffer;
}

interface ListSpec {
  caller: Call;
  method: string;
  lane: string;
  /** The result's list, and the type of its rows. */
  list: string;
  rowType: string;
}

function* rowsIn(result: Buffer, { list, rowType }: ListSpec, origin: Origin): Work<Row[]> {
  const given: Buffer[] = [];
  const shape: Shape<true> = { fields: [[list, { elements: { tag: true } }]] };
  yield* scan(result, shape, (_tag, start, end) => {
    if (given.length < MAX_HOST_ROWS) given.push(result.subarray(start, end));
  });
  const rows: Row[] = [];
  for (const row of given) {
    try {
      const text = Buffer.concat(yield* splice(row, typeShape(rowType), fromHost(origin)));
      const ref = small((yield* pick(text, ROW_REF)).ref);
      if (typeof ref === 'string') rows.push({ ref, text });
    } catch (error) {
      if (!(error instanceof ForeignRef)) throw error;
    }
    yield;
  }
  return rows;
}

/** Asks every attached host that the caller may see, and merges the rows by ref. */
export class FanOut {
  readonly #hostCache: HostCache;
  readonly #links: Links;

  constructor(hostCache: HostCache, links: Links) {
    this.#hostCache = hostCache;
    this.#links = links;
  }

  async run(caller: Call, lane: string): Promise<Parts> {
    const { actor, method, params } = caller;
    if (params.size > MAX_PARAMS_BYTES) {
      throw invalidRequest(`This method's params may be at most ${MAX_PARAMS_BYTES} bytes.`);
    }
    const hosts = this.#hostCache
      .all()
      .filter((host) => host.attached && canSee(actor, host.labels));
    if (method === 'evener/activity/read') {
      const listSpec = { caller, method, lane, list: 'sessions', rowType: 'SessionActivity' };
      const { rows } = await this.#gather(listSpec, this.#byRefs(hosts, params));
      return [Buffer.from('{"sessions":'), ...rows, Buffer.from('}')];
    }

    const listSpec = { caller, method, lane, list: 'daemons', rowType: 'DaemonResident' };
    const isDefault = (host: CachedHost): number =>
      Number(host.name === this.#hostCache.defaultName);
    hosts.sort((a, b) => isDefault(b) - isDefault(a) || a.name.localeCompare(b.name));
    const { rows, first } = await this.#gather(
      listSpec,
      hosts.map((host) => [host, params]),
    );
    const millis = first && small((await inSlices(pick(first, DEFAULT_TIMEOUT))).millis);
    const head = `{"defaultTimeoutMillis":${typeof millis === 'number' ? JSON.stringify(millis) : 0},"daemons":`;
    return [Buffer.from(head), ...rows, Buffer.from('}')];
  }

  #byRefs(hosts: CachedHost[], params: Members): [CachedHost, Members][] {
    const given = params.raw('refs') ? params.get('refs') : null;
    if (given !== null && (!Array.isArray(given) || given.length > MAX_REFS)) {
      throw invalidRequest(`refs must be a list of at most ${MAX_REFS} refs.`);
    }
    if (!given?.length) return hosts.map((host) => [host, params]);
    const wanted = given.map(requireRef);
    return hosts.flatMap((host): [CachedHost, Members][] => {
      const refs = wanted
        .filter(
          ({ source }) =>
            (source === LOCAL_SOURCE ? this.#hostCache.defaultName : source) === host.name,
        )
        .map(({ id }) => formatRef(LOCAL_SOURCE, id));
      return refs.length > 0 ? [[host, params.with({ refs })]] : [];
    });
  }

  async #gather(
    listSpec: ListSpec,
    asked: [CachedHost, Members][],
  ): Promise<{ rows: Parts; first?: Buffer }> {
    const done = new AbortController();
    const deadline = pause(HOST_TIMEOUT_MS, done.signal);
    const answers = await Promise.all(
      asked.map(([host, params]) =>
        Promise.race([this.#ask(listSpec, host, params).catch(() => {}), deadline]),
      ),
    );
    done.abort();
    let room = MAX_RESULT_BYTES;
    const kept = answers.flatMap((answer) =>
      answer && (room -= sizeOf(answer.rows.map(({ text }) => text))) >= 0 ? [answer] : [],
    );
    const rows = kept.flatMap((answer) => answer.rows);
    rows.sort((a, b) => Number(a.ref > b.ref) - Number(a.ref < b.ref));
    return {
      rows: [Buffer.concat(arrayOf(rows.map(({ text }) => [text])))],
      first: kept[0]?.result,
    };
  }

  async #ask(
    listSpec: ListSpec,
    host: CachedHost,
    params: Members,
  ): Promise<{ result: Buffer; rows: Row[] } | undefined> {
    const { caller, lane, method } = listSpec;
    const link = await this.#links.toAttached(host);
    // The hub asks every session, so one that is frozen holds this up as if the call were for it.
    const { bridge, release } = await link.lease(lane, {
      caller,
      sessionId: method,
      waitMs: HOST_TIMEOUT_MS,
    });
    const result = await bridge.client
      .requestRaw(method, params.parts(), HOST_TIMEOUT_MS)
      .finally(release);
    if (result.length > MAX_HOST_BYTES) return undefined;
    const origin = { name: host.name, features: bridge.handshake.features };
    return { result, rows: await inSlices(rowsIn(result, listSpec, origin)) };
  }
}
