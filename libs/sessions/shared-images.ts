import { beyondShare, readerOf } from '#access/share-secrets';
import type { Actor } from '#api/actor';
import type { ThreadItem } from '#appwire/threads';
import type { Image } from '#relay/files';
import type { Relay } from '#relay/relay';
import { olderPages, readNewest } from './history.ts';
import { InnerRpc } from './inner-rpc.ts';
import { blameHost } from './views.ts';

const BY_PATH = '/doc/image?';
const SEARCH_MS = 30_000;
/** How long a scan of the older pages is cached. The newest page is read every time. */
const REMEMBER_MS = 10_000;
const MAX_PATHS = 10_000;

function pathsIn(items: ThreadItem[], ref: string): string[] {
  const images = items.flatMap((item) => [...(item.images ?? []), ...(item.outputImages ?? [])]);
  return (images as { url?: unknown }[]).flatMap(({ url }) => {
    if (typeof url !== 'string' || !url.startsWith(BY_PATH)) return [];
    const query = new URLSearchParams(url.slice(BY_PATH.length));
    return query.get('session') === ref ? query.getAll('path') : [];
  });
}

/**
 * The images that a share link may fetch. A host serves any picture in a session's directory by its
 * path, so a path counts only if the transcript shows it.
 */
export class SharedImages {
  readonly #relay: Relay;
  /** By ref, so that many requests for images, real or guessed, cost the host one scan. */
  readonly #walks = new Map<string, Promise<Set<string>>>();

  constructor(relay: Relay) {
    this.#relay = relay;
  }

  async image(actor: Actor, ref: string, which: { sha?: string; path?: string }): Promise<Image> {
    const reader = readerOf(actor, ref);
    const { path } = which;
    if (path !== undefined && !(await this.#isShown(reader, ref, path).catch(blameHost)))
      throw beyondShare();
    return this.#relay.files.image({ ...reader, scopes: ['sessions:write'] }, ref, which);
  }

  async #isShown(reader: Actor, ref: string, path: string): Promise<boolean> {
    const rpc = new InnerRpc(this.#relay, reader);
    const newest = await readNewest(rpc, ref);
    const recent = [
      ...(newest.thread.turns ?? []).flatMap((turn) => turn.items ?? []),
      ...(newest.overlay ?? []).map(({ item }) => item),
    ];
    if (pathsIn(recent, ref).includes(path)) return true;

    const walk = async (): Promise<Set<string>> => {
      const paths = new Set(pathsIn(recent, ref));
      const deadline = performance.now() + SEARCH_MS;
      for await (const { turns } of olderPages(rpc, ref, newest)) {
        const items = turns.flatMap((turn) => turn.items ?? []);
        for (const found of pathsIn(items, ref)) paths.add(found);
        if (paths.size >= MAX_PATHS || performance.now() > deadline) break;
      }
      return paths;
    };
    let paths = this.#walks.get(ref);
    if (!paths) {
      const forget = (): void => void this.#walks.delete(ref);
      this.#walks.set(ref, (paths = walk()));
      paths.then(() => setTimeout(forget, REMEMBER_MS).unref(), forget);
    }
    return (await paths).has(path);
  }
}
