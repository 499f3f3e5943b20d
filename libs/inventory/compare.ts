// What one listed host would become, by the registry's own checks, and how that differs from now.
import type { Sealer } from '#access/sealer';
import { type Actor, type Labels, requireWholeFleet } from '#api/actor';
import { FLEET_KEY } from '#api/constants';
import type { HostEntry } from '#api/hosts';
import type { HostChange, InventoryHost, InventoryLogin } from '#api/inventory';
import { checkLabels } from '#api/labels';
import { requireKeyPathRights, requireLoginRights } from '#hosts/edit-rights';
import { checkHostName, invalidField, normaliseEntry, normaliseLogin } from '#hosts/entry';
import { chooseKey, choosePin, givenHostKey } from '#hosts/given-keys';
import { chooseJumps } from '#hosts/jumps';
import { uploadedKey } from '#hosts/login-keys';
import { isSameSshd, loginName } from '#ssh/address';
import type { StoredJump } from '#store/schema';
import type { Registered } from './export.ts';
import { fingerprintOf, type Keyring } from './keyring.ts';

export interface Comparing {
  sealer: Sealer;
  actor: Actor;
  keyring: Keyring;
  ownedLabels: string[];
}

type Login = Pick<InventoryLogin, 'address' | 'user'>;

/** A host in a form that can be compared: each key is replaced by its fingerprint. */
export interface Shape {
  entry: HostEntry;
  key: string;
  hostKey: string | undefined;
  jumps: (Login & { key: string; hostKey: string | undefined })[];
  labels: Labels;
}

export interface Compared {
  after: Shape;
  fields: HostChange['fields'];
  /** To be passed to the registry. Unchanged fields are left out. */
  access: Pick<InventoryHost, 'key' | 'hostKey' | 'jumps'>;
}

/** Keeps the old spelling of an equivalent login, so that the host's links are not dropped. */
function chooseLogin(given: Login, before: Login | undefined, prefix = ''): Login {
  const hasUser = given.user !== undefined || given.address.includes('@');
  const user = hasUser ? given.user : before && loginName(before);
  const login = normaliseLogin({ address: given.address, user }, prefix);
  const isSame =
    before && isSameSshd(before.address, login.address) && loginName(before) === loginName(login);
  return isSame ? { address: before.address, user: before.user } : login;
}

function chooseLabels(given: Labels | undefined, before: Labels, owned: string[]): Labels {
  if (!given) return before;
  const isOwned = (key: string): boolean =>
    owned.some((each) => (each.endsWith('*') ? key.startsWith(each.slice(0, -1)) : key === each));
  const others = Object.entries(before).filter(([key]) => !isOwned(key));
  return checkLabels({ ...Object.fromEntries(others), ...given });
}

function keyOf(privateKey: string | null | undefined): string {
  return privateKey ? (fingerprintOf(privateKey) ?? 'uploaded') : FLEET_KEY;
}

function jumpShapes(sealer: Sealer, name: string, jumps: StoredJump[]): Shape['jumps'] {
  return jumps.map(({ address, user, hostKey }, index) => ({
    address,
    user,
    hostKey: hostKey?.fingerprint,
    key: keyOf(uploadedKey(sealer, { name, sealed_key: null, jumps }, index)),
  }));
}

function shapeOf(sealer: Sealer, host: Registered): Shape {
  return {
    entry: host.entry,
    key: keyOf(uploadedKey(sealer, host, undefined)),
    hostKey: host.host_key?.fingerprint,
    jumps: jumpShapes(sealer, host.name, host.jumps),
    labels: host.labels,
  };
}

function flatten(shape: Shape | undefined): Map<string, string | undefined> {
  if (!shape) return new Map();
  const { entry, key, hostKey, jumps, labels } = shape;
  const prefixed = (prefix: string, fields: Record<string, string | undefined>) =>
    Object.entries(fields).map(([field, value]) => [prefix + field, value] as const);
  return new Map([
    ...prefixed('', { ...entry, roots: entry.roots && JSON.stringify(entry.roots), key, hostKey }),
    ...jumps.flatMap((jump, index) => prefixed(`jumps.${index}.`, jump)),
    ...prefixed('labels.', labels),
  ]);
}

function differences(before: Shape | undefined, after: Shape): HostChange['fields'] {
  const [old, fresh] = [flatten(before), flatten(after)];
  return [...new Set([...fresh.keys(), ...old.keys()])]
    .map((field) => ({ field, from: old.get(field), to: fresh.get(field) }))
    .filter(({ from, to }) => from !== to);
}

export function isLabelField({ field }: { field: string }): boolean {
  return field.startsWith('labels.');
}

function givenKey(keyring: Keyring, { key }: Pick<InventoryLogin, 'key'>): string | undefined {
  return key === '' ? FLEET_KEY : key && keyring.fingerprint(key);
}

function compareJumps(
  { sealer, keyring }: Comparing,
  { name, jumps: given = [] }: InventoryHost,
  before: StoredJump[],
): { shapes: Shape['jumps']; jumps: InventoryLogin[] } {
  const jumps = given.map((jump, index) => {
    const old = [before[index], ...before].find((it) => it && isSameSshd(it.address, jump.address));
    const pin = givenHostKey(jump, `jumps.${index}.hostKey`);
    const isKnown = pin && pin.fingerprint === old?.hostKey?.fingerprint;
    const hostKey = isKnown ? undefined : jump.hostKey;
    return { ...chooseLogin(jump, old, `jumps.${index}.`), hostKey };
  });
  const kept = jumpShapes(sealer, name, chooseJumps(sealer, name, jumps, before));
  const shapes = kept.map((it, i) => ({ ...it, key: givenKey(keyring, given[i] ?? {}) ?? it.key }));
  const isNewKey = (index: number): boolean => shapes[index]?.key !== kept[index]?.key;
  return {
    shapes,
    jumps: jumps.map((jump, i) => ({ ...jump, key: isNewKey(i) ? given[i]?.key : undefined })),
  };
}

export async function compareHost(
  comparing: Comparing,
  given: InventoryHost,
  host: Registered | undefined,
): Promise<Compared> {
  const { sealer, actor, keyring, ownedLabels } = comparing;
  checkHostName(given.name);
  if (!host) requireWholeFleet(actor, 'Adding a host');
  if (given.key && given.keyPath) throw invalidField('keyPath', 'and a key are both given');
  const before = host && shapeOf(sealer, host);

  const wantedKey = givenKey(keyring, given);
  const key = wantedKey === (before?.key ?? FLEET_KEY) ? undefined : given.key;
  const entry = normaliseEntry({
    ...host?.entry,
    ...(key !== undefined && { keyPath: '' }),
    ...given,
    ...chooseLogin(given, host?.entry),
  });
  const pin = choosePin(given, host?.host_key)?.fingerprint;
  const hostKey = pin === before?.hostKey ? undefined : given.hostKey;
  const chain = given.jumps && compareJumps(comparing, given, host?.jumps ?? []);
  const after: Shape = {
    entry,
    key: wantedKey ?? before?.key ?? FLEET_KEY,
    hostKey: pin,
    jumps: chain?.shapes ?? before?.jumps ?? [],
    labels: chooseLabels(given.labels, host?.labels ?? {}, ownedLabels),
  };
  const changed = differences(before, after);
  const jumps = changed.some(({ field }) => field.startsWith('jumps.')) ? chain?.jumps : undefined;

  if (host) requireLoginRights(actor, host.entry, entry, { privateKey: key, hostKey, jumps });
  else if (entry.keyPath) requireKeyPathRights(actor);
  if (changed.some(isLabelField)) requireWholeFleet(actor, 'Setting a label');

  // Checked last, because it reads the replica's disk.
  if (entry.keyPath !== host?.entry.keyPath && !key) {
    after.key = keyOf(await chooseKey(entry, {}, host?.entry));
  }
  return { after, fields: differences(before, after), access: { key, hostKey, jumps } };
}
