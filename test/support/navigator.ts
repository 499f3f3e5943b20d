import { expect, onTestFinished } from 'vitest';
import { Rpc } from './clients.ts';
import { checkResponse, checkSession, checkTargets } from './navigation-rules.ts';

/** A client of navigation. Every response and announcement that it gets is held to the rules. */
export class Navigator {
  readonly generationId: string;
  readonly #firstSequence: number;

  constructor(readonly rpc: Rpc) {
    const { navigation } = rpc.handshake;
    expect(navigation).toMatchObject({ version: 1, readVersions: [3] });
    this.generationId = navigation.generationId;
    this.#firstSequence = navigation.sequence;
  }

  /** For the length of one test, at whose end the announcements must have had no gap. */
  static async connect(url: string, token: string) {
    const navigator = new Navigator(await Rpc.connect(url, token));
    onTestFinished(() => {
      navigator.rpc.client.close();
      navigator.announced();
    });
    return navigator;
  }

  get sequence() {
    return this.#firstSequence + this.announced().length;
  }

  announced() {
    const received = this.rpc.received('evener/navigation/invalidated');
    for (const [index, { targets, ...position }] of received.entries()) {
      const sequence = this.#firstSequence + index + 1;
      expect(position).toEqual({ generationId: this.generationId, sequence });
      checkTargets(targets, 'targets');
    }
    return received;
  }

  async read(resource: string, selectors: object = {}) {
    const request = { representationVersion: 3, resource, ...selectors };
    const response = await this.rpc.call('evener/navigation/read', request);
    const slots = checkResponse(request, response);
    const { status, generationId, revision, etag, data } = response;
    const base = { generationId, revision, etag };
    return { status, revision, base, metadata: data?.metadata, slots, response };
  }

  refusal(resource: string, selectors: object = {}) {
    const request = { representationVersion: 3, resource, ...selectors };
    return this.rpc.refusal('evener/navigation/read', request);
  }

  async manifest() {
    return (await this.read('manifest')).metadata;
  }

  /** Every page of a paged resource. */
  async rows(resource: string, selectors: object = {}) {
    const rows: any[] = [];
    for (;;) {
      const { slots, metadata } = await this.read(resource, { ...selectors, offset: rows.length });
      rows.push(...Object.values(slots).flat());
      if (!metadata?.remaining) return rows;
    }
  }

  async refs(section: string) {
    return (await this.rows('section', { section })).map(({ ref }) => ref);
  }

  async session(ref: string) {
    return (await this.read('location', { ref })).slots.session?.[0];
  }

  /** Calls a method that gives a receipt. */
  async mark(method: string, params: object) {
    const result = await this.rpc.call(`evener/${method}`, params);
    expect(result.navigation.generation_id).toBe(this.generationId);
    checkTargets(result.navigation.targets, 'receipt');
    return result;
  }

  /** What a client loads at start-up, and then every project and archived list as well. */
  async tree() {
    const manifest = await this.manifest();
    const tree: Record<string, any[]> = {};
    for (const section of ['live', 'needs_you']) {
      tree[section] = await this.rows('section', { section });
      expect(tree[section]).toHaveLength(manifest.sections[section].count);
    }
    const pins = await this.rows('pin_catalog');
    expect(pins).toHaveLength(manifest.sections.pin_sections.count);
    for (const { id, name, count } of pins) {
      const members = await this.rows('pin_section', { sectionId: id });
      expect(members).toHaveLength(count);
      tree[`pinned ${name}`] = members;
    }
    tree.sessions = [];
    for (const catalog of Object.keys(manifest.catalogs)) {
      const projects = (tree[catalog] = await this.rows('catalog', { catalog }));
      expect(projects).toHaveLength(manifest.catalogs[catalog].count);
      for (const { key: projectKey, session_count } of projects) {
        await this.read('project', { projectKey, catalog });
        const sessions = [
          ...(await this.rows('project_page', { projectKey, tier: 'current' })),
          ...(await this.rows('project_page', { projectKey, tier: 'recent', catalog })),
          ...(await this.archived(projectKey)),
        ];
        expect(sessions).toHaveLength(session_count);
        tree.sessions.push(...sessions);
      }
    }
    return { manifest, ...tree } as any;
  }

  async archived(projectKey: string, limit?: number) {
    const sessions: any[] = [];
    let cursor: string | undefined;
    do {
      const page = await this.rpc.call('evener/archived/list', { projectKey, cursor, limit });
      page.sessions.forEach((session: unknown) => checkSession(session, 'archived'));
      sessions.push(...page.sessions);
      cursor = page.nextCursor;
    } while (cursor);
    return sessions;
  }
}
