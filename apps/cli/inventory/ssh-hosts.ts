// The hosts of an ssh_config. Only their names are read here: ssh says what each one means.
import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { DroverError, invalidRequest } from '#api/error';
import { MAX_HOSTS } from '#api/hosts';
import type { InventoryHost, InventoryLogin } from '#api/inventory';
import { mapConcurrently } from '#async/map-concurrently';
import { certificateOf } from '#cli/ssh/alias-import';
import { type ConfigSource, type ConfiguredHop, filesRead, resolveChain } from '#cli/ssh/config';
import { MAX_KEY_KIB } from '#cli/ssh/key-file';
import { type KnownHost, readKnownHost } from '#cli/ssh/known-hosts';
import { readTextFile } from '#cli/terminal/input';
import { inTemporaryDirectory } from '#cli/terminal/temporary';
import { EXCLUDE_HINT, type Listing, type Reading } from '#inventory/formats/reading';
import { wordsOf } from '#inventory/formats/words';
import { mistakeAt, quoted } from '#inventory/problems';
import { isSecurityKey } from '#ssh/keys';
import { readInventoryText } from './text.ts';

const LOOKUPS_AT_ONCE = 8;
const CARRIED_OVER =
  /^(host|match|include|hostname|port|user|identityfile|identitiesonly|certificatefile|proxyjump|proxycommand|hostkeyalias|(user|global)knownhostsfile|canonical\w+)$/i;

interface Alias {
  name: string;
  place: string;
}

function aliasesIn(text: string, file: string, reading: Reading): Alias[] {
  return text.split('\n').flatMap((line, index) => {
    const [, keyword, rest = ''] = /^(\w+)[\s=]+(.*)$/s.exec(line.trim()) ?? [];
    if (keyword && !CARRIED_OVER.test(keyword))
      reading.note('Settings that Drover does not use', keyword);
    if (keyword?.toLowerCase() !== 'host') return [];
    const place = `${file}:${index + 1}`;
    return wordsOf(rest, place).flatMap((name) => {
      if (!/^!|[*?]/.test(name)) return { name, place };
      if (name !== '*')
        reading.note('Patterns apply to the hosts that are named, and add none', name);
      return [];
    });
  });
}

class SshHosts {
  readonly #known = new Map<string, Promise<KnownHost>>();

  constructor(
    readonly source: ConfigSource,
    readonly defaultIdentities: string[],
    readonly reading: Reading,
  ) {}

  async read({ name, place }: Alias): Promise<InventoryHost> {
    const hops: InventoryLogin[] = [];
    for (const hop of await resolveChain({ host: name }, this.source)) {
      const { address, user } = hop;
      hops.push({ address, user, hostKey: await this.#pinOf(hop), key: await this.#keyOf(hop) });
    }
    return { name, source: place, address: name, ...hops.at(-1), jumps: hops.slice(0, -1) };
  }

  async #pinOf(hop: ConfiguredHop): Promise<string | undefined> {
    const question = JSON.stringify([hop.knownAs, hop.knownHostsFiles]);
    const answer = this.#known.get(question) ?? readKnownHost(hop);
    this.#known.set(question, answer);
    const { keys, revoked, hasAuthority } = await answer;
    if (keys[0]) return keys[0].publicKey;
    if (revoked.length > 0) {
      const message = `known_hosts has only a revoked key for ${hop.alias}.`;
      throw invalidRequest(message, 'Connect once with ssh, to learn its new one.');
    }
    if (hasAuthority) this.reading.note('Drover cannot check the host certificates of', hop.alias);
    return undefined;
  }

  async #keyOf(hop: ConfiguredHop): Promise<string | undefined> {
    const { alias, identityFiles } = hop;
    if (certificateOf(hop))
      this.reading.note('Drover cannot log in with the certificates of', alias);
    // ssh's default keys are the operator's personal ones, and may not be meant for this host.
    if (isDeepStrictEqual(identityFiles, this.defaultIdentities)) return undefined;
    const usable: string[] = [];
    for (const file of identityFiles) {
      const text = existsSync(file) ? await readTextFile(file, MAX_KEY_KIB) : '';
      if (text.includes('PRIVATE KEY') && !isSecurityKey(text)) usable.push(file);
      else
        this.reading.note(
          'Identity files that are missing, public or FIDO keys are passed over',
          file,
        );
    }
    if (usable.length > 1)
      this.reading.note('Only the first of several identity files is taken for', alias);
    return usable[0];
  }
}

/** `Host build build.example.com` is one host, under its first name. */
function withoutSynonyms(hosts: InventoryHost[], reading: Reading): InventoryHost[] {
  const seen = new Set<string>();
  return hosts.filter((host) => {
    const meaning = JSON.stringify({ ...host, name: undefined });
    if (!seen.has(meaning)) return seen.add(meaning);
    return reading.leaveOut(host.name, 'as a further name for the host before it on its line');
  });
}

async function readCopy(
  copy: string,
  text: string,
  file: string,
  reading: Reading,
): Promise<Listing> {
  const reword = (said: string): string =>
    said.replaceAll(copy, file).replace(/:? line (\d+)/g, ':$1');
  const included = await filesRead(copy).catch((error: unknown) => {
    if (!(error instanceof DroverError)) throw error;
    // Which name it was asked about does not matter here.
    throw invalidRequest(`${reword(error.message).replace(/^ssh cannot look \S+ up: |\.$/g, '')}.`);
  });
  const aliases = new Map<string, Alias>();
  for (const path of included) {
    const [content, shown] = path === copy ? [text, file] : [await readInventoryText(path), path];
    for (const alias of aliasesIn(content, shown, reading)) {
      if (!aliases.has(alias.name) && !reading.excludes(alias.name)) aliases.set(alias.name, alias);
    }
  }
  if (aliases.size > MAX_HOSTS) throw mistakeAt(file, `There are over ${MAX_HOSTS} hosts.`);

  const warn = (said: string): void => reading.note(reword(said));
  const [plain] = await resolveChain({ host: 'localhost' }, { file: '/dev/null', warn });
  const source = { file: copy, warn, cache: new Map() };
  const reader = new SshHosts(source, plain?.identityFiles ?? [], reading);
  const read = await mapConcurrently([...aliases.values()], LOOKUPS_AT_ONCE, (alias) =>
    reader.read(alias).catch((error: unknown) => {
      if (!(error instanceof DroverError)) throw error;
      const message = `host ${quoted(alias.name)}: ${reword(error.message)}`;
      return mistakeAt(alias.place, message, `Correct it, or ${EXCLUDE_HINT}.`);
    }),
  );
  const hosts = reading.problems.map(read, (host) => {
    if (host instanceof DroverError) throw host;
    return host;
  });
  return { hosts: withoutSynonyms(hosts, reading), ownedLabels: [] };
}

/** ssh is given a copy, because it cannot read a byte order mark, or read a pipe more than once. */
export function readSshConfig(text: string, file: string, reading: Reading): Promise<Listing> {
  return inTemporaryDirectory('import', async (directory) => {
    const [copy, lines] = [join(directory, 'config'), text.replace(/\r\n?/g, '\n')];
    await writeFile(copy, lines, { mode: 0o600 });
    return readCopy(copy, lines, file, reading);
  });
}
