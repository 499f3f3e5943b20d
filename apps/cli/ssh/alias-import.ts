// Turns an alias into what replicas need, since they have none of the operator's files: for each hop
// an address, a pin and a key.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { DroverError, hasCode, invalidRequest } from '#api/error';
import type { Jump, SshProbe } from '#api/hosts';
import type { Rest } from '#cli/client/rest';
import { readTextFile } from '#cli/terminal/input';
import { note } from '#cli/terminal/output';
import { agrees, type Confirmable } from '#cli/terminal/prompt';
import { HOST_WORK } from '#client/client';
import { COMPARE_HOST_KEY } from '#ssh/failure';
import { isSecurityKey } from '#ssh/keys';
import { type ConfiguredHop, resolveChain } from './config.ts';
import { type KeyFields, MAX_KEY_KIB, readKeyFile } from './key-file.ts';
import { readKnownHost } from './known-hosts.ts';

export interface ImportOptions extends Confirmable {
  configFile: string | undefined;
  user?: string;
  key?: string;
  droverKey?: boolean;
  passphraseFile?: string;
  hostKey?: string;
  /** With nobody to ask, leave an unknown host key to the server's setting. */
  mayLeaveUnpinned: boolean;
}

/** The identity files that Drover could log in with. */
async function identitiesOf({ identityFiles }: ConfiguredHop): Promise<string[]> {
  const usable: string[] = [];
  for (const file of identityFiles.filter((path) => existsSync(path))) {
    const text = await readTextFile(file, MAX_KEY_KIB);
    if (!text.includes('PRIVATE KEY')) note(`${file} holds no private key to upload.`);
    else if (isSecurityKey(text)) note(`${file} is a FIDO key, which Drover cannot use.`);
    else usable.push(file);
  }
  return usable;
}

export function certificateOf({
  certificateFiles,
  identityFiles,
}: ConfiguredHop): string | undefined {
  const files = [...certificateFiles, ...identityFiles.map((file) => `${file}-cert.pub`)];
  return files.find((file) => existsSync(file));
}

class AliasImport {
  readonly #rest: Rest;
  readonly #options: ImportOptions;
  readonly #canDecide: boolean;
  readonly #hops: Jump[] = [];
  /** By path, so that nobody is asked twice about one file. Undefined if it was withheld. */
  readonly #offered = new Map<string, KeyFields | undefined>();

  constructor(rest: Rest, options: ImportOptions) {
    this.#rest = rest;
    this.#options = options;
    this.#canDecide = options.yes === true || process.stdin.isTTY;
  }

  async run(chain: ConfiguredHop[]): Promise<Jump[]> {
    const { key, passphraseFile, hostKey } = this.#options;
    const givenKey = key === undefined ? undefined : await readKeyFile(key, passphraseFile);
    if (key !== undefined) this.#offered.set(resolve(key), givenKey);
    for (const hop of chain) {
      const isLast = hop === chain.at(-1);
      const login = { address: hop.address, user: hop.user };
      const pinned = {
        ...login,
        hostKey: (isLast && hostKey) || (await this.#pinFor(hop, isLast)),
      };
      const chosen = (isLast && givenKey) || (await this.#keyFor(hop, pinned));
      this.#hops.push({ ...pinned, ...chosen });
    }
    return this.#hops;
  }

  async #probe({ alias }: ConfiguredHop, login: Jump): Promise<SshProbe> {
    const body = { name: alias, ...login, jumps: this.#hops };
    try {
      return await this.#rest.request('POST /v1/ssh-probes', { ...HOST_WORK, body });
    } catch (error) {
      // The server's advice is for a host that is already registered, so it is replaced here.
      if (hasCode(error, 'host_key_changed')) {
        const next = 'Check that key on the machine, correct known_hosts, and run this again.';
        throw new DroverError(error.code, error.message, next);
      }
      if (!hasCode(error, 'host_auth_failed') || error.data?.wantsMore) throw error;
      const { publicKey } = await this.#rest.request('GET /v1/ssh-key');
      const next = `Upload a key that it accepts, or add Drover's to ~/.ssh/authorized_keys there, and run this again:\n\n${publicKey}`;
      throw new DroverError(error.code, error.message, next);
    }
  }

  async #pinFor(hop: ConfiguredHop, isLast: boolean): Promise<string | undefined> {
    const { alias, address, user } = hop;
    const { keys, revoked, hasAuthority } = await readKnownHost(hop);
    const [best, another] = keys;
    if (best) {
      // With several known keys, one may be stale. A machine that is down does not stop the import.
      const seen = another && (await this.#probe(hop, { address, user }).catch(() => undefined));
      return (keys.find(({ fingerprint }) => fingerprint === seen?.hostKey) ?? best).publicKey;
    }
    if (hasAuthority) {
      note(`known_hosts trusts ${alias} by a host certificate, which Drover cannot check.`);
    }
    if (!this.#canDecide && this.#options.mayLeaveUnpinned && revoked.length === 0) {
      note(`known_hosts has no key for ${alias}, so none is pinned yet.`);
      return undefined;
    }
    const { hostKey: fingerprint, trustOnFirstUse } = await this.#probe(hop, { address, user });
    if (revoked.includes(fingerprint)) {
      const message = `${alias} presents the host key ${fingerprint}, which known_hosts marks as revoked.`;
      throw invalidRequest(message, 'Give that machine a new host key.');
    }
    note(`${alias} (${address}) is not in known_hosts. It presents the host key ${fingerprint}.`);
    // With --yes nobody has looked at the key, which is what the setting forbids.
    const yes = this.#options.yes === true && trustOnFirstUse;
    if (await agrees({ yes }, 'Trust it?')) return fingerprint;
    const flags = [...(isLast ? ['--host-key'] : []), ...(trustOnFirstUse ? ['--yes'] : [])];
    const otherwise = flags.length > 0 ? `, or add ${flags.join(' or ')}` : '';
    const why = trustOnFirstUse ? '' : ', and trust on first use is off';
    throw invalidRequest(
      `Nothing was changed, because the host key of ${alias} is not trusted${why}.`,
      `${COMPARE_HOST_KEY} Then connect once with ssh${otherwise}.`,
    );
  }

  async #offer(file: string, alias: string): Promise<KeyFields | undefined> {
    const path = resolve(file);
    if (!this.#offered.has(path)) {
      const question = `Upload ${file} for ${alias}? Drover keeps a sealed copy.`;
      const agreed = await agrees(this.#options, question);
      if (!this.#canDecide) note(`${file} is not uploaded without --yes.`);
      else if (this.#options.yes) note(`Uploading ${file} for ${alias}.`);
      this.#offered.set(
        path,
        agreed ? await readKeyFile(file, this.#options.passphraseFile) : undefined,
      );
    }
    return this.#offered.get(path);
  }

  /** The key in `file`, unless the operator withholds it or the machine refuses it. */
  async #tryKey(
    hop: ConfiguredHop,
    login: Jump,
    file: string,
    isOnly: boolean,
  ): Promise<KeyFields | undefined> {
    const key = await this.#offer(file, hop.alias);
    if (!key || !login.hostKey) return key;
    try {
      if ((await this.#probe(hop, { ...login, ...key })).login === 'accepted') return key;
    } catch (error) {
      // If there is only one key to choose, a machine that cannot be reached yet does not stop the import.
      if (!isOnly || !hasCode(error, 'host_unreachable', 'host_auth_failed')) throw error;
      note(`${file} is kept untried. ${error.message}`);
      return key;
    }
    note(`${hop.alias} refuses ${file}, so it is not kept.`);
    return undefined;
  }

  /** ssh tries each identity and Drover keeps one, so it has to be one that works. */
  async #keyFor(hop: ConfiguredHop, login: Jump): Promise<KeyFields | undefined> {
    if (this.#options.droverKey) return undefined;
    const identities = await identitiesOf(hop);
    const certificate = certificateOf(hop);
    const isOnly = identities.length === 1 && !certificate;
    let unusable: DroverError | undefined;
    for (const file of identities) {
      try {
        const key = await this.#tryKey(hop, login, file, isOnly);
        if (key) return key;
      } catch (error) {
        if (isOnly || !hasCode(error, 'invalid_request', 'invalid_host_field')) throw error;
        note(`${file} is passed over. ${error.message}`);
        unusable ??= error;
      }
    }
    if (certificate) {
      throw invalidRequest(
        `No plain key logs in to ${hop.alias}. ssh has the certificate ${certificate}, and Drover cannot use SSH certificates.`,
        'Add --drover-key and authorise the key that is printed, or make a key that it accepts its IdentityFile and agree to the upload.',
      );
    }
    if (unusable) throw unusable;
    return undefined;
  }
}

export async function importAlias(
  rest: Rest,
  alias: string,
  options: ImportOptions,
): Promise<Partial<Jump> & { jumps: Jump[] }> {
  const warnings = new Set<string>();
  const source = { file: options.configFile, warn: (text: string) => void warnings.add(text) };
  const chain = await resolveChain({ host: alias, user: options.user || undefined }, source);
  for (const warning of warnings) note(warning);
  const way = chain.map(({ user, address }) => `${user}@${address}`).toReversed();
  note(`${alias} is ${way.join(' via ')}.`);
  const hops = await new AliasImport(rest, options).run(chain);
  return { ...hops.at(-1), jumps: hops.slice(0, -1) };
}
