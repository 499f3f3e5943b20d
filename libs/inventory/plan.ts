import { createHash } from 'node:crypto';
import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { type Actor, matches, requireScope } from '#api/actor';
import { DroverError, invalidRequest } from '#api/error';
import { MAX_HOSTS } from '#api/hosts';
import {
  type HostChange,
  type ImportPlan,
  type ImportPlanBody,
  type InventoryHost,
  MAX_CHANGES,
} from '#api/inventory';
import { parseSelector } from '#api/labels';
import type { RegistryContext } from '#hosts/context';
import { MAX_TOMBSTONES } from '#hosts/tombstones';
import { type Compared, compareHost, isLabelField } from './compare.ts';
import { readRegistry, type Registered } from './export.ts';
import { Keyring } from './keyring.ts';
import { placed, Problems, quoted } from './problems.ts';
import { warningsOf } from './warnings.ts';

export interface Step {
  change: HostChange;
  /** How messages name the host. */
  place: string;
  /** The host or its tombstone, as the plan saw it. */
  before: Registered | undefined;
  /** Absent for a removal. */
  compared?: Compared;
}

export interface Draft {
  plan: ImportPlan;
  /** In the order in which they are applied. */
  steps: Step[];
  keyring: Keyring;
  basis: string;
}

type Registry = Map<string, Registered>;

function digestOf(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex');
}

function placeOf({ source, name }: InventoryHost): string {
  return source ? `${source}: host ${quoted(name)}` : `Host ${quoted(name)}`;
}

function unlisted(registry: Registry, request: ImportPlanBody): Registered[] {
  if (!request.prune) return [];
  const selector = parseSelector(request.pruneSelector ?? '');
  const stay = new Set([...request.hosts.map(({ name }) => name), ...(request.keep ?? [])]);
  return [...registry.values()].filter(
    (host) => !host.removed_at && !stay.has(host.name) && matches(selector, host.labels),
  );
}

/** A digest of the stored hosts that a plan depends on, to detect changes before it is applied. */
export function basisOf(registry: Registry, request: ImportPlanBody): string {
  const listed = request.hosts.map(({ name }) => registry.get(name));
  return digestOf(
    [...listed, ...unlisted(registry, request)].map(
      (host) => host && { ...host, sealed_key: host.sealed_key?.toString('base64'), intent: null },
    ),
  );
}

function checkPrune(actor: Actor, { prune, pruneSelector, hosts }: ImportPlanBody): void {
  if (!prune && pruneSelector !== undefined) throw invalidRequest('pruneSelector goes with prune.');
  if (!prune) return;
  // A pruning plan shows hosts that the caller did not name.
  requireScope(actor, 'read');
  if (hosts.length > 0) return;
  const message = 'The inventory lists no host, so pruning would remove them all.';
  throw invalidRequest(message, 'Check that it is the right one.');
}

function checkLimits(registry: Registry, steps: Step[]): void {
  const changes = steps.map(({ change }) => change);
  if (changes.length > MAX_CHANGES) {
    const message = `This would change ${changes.length} hosts, and one import changes up to ${MAX_CHANGES}.`;
    throw new DroverError('too_large', message, 'Import it in parts.');
  }
  const added = steps.filter(({ change, before }) => change.action === 'add' && !before);
  if (registry.size + added.length > MAX_HOSTS) {
    const message = `Drover holds up to ${MAX_HOSTS} hosts, recently removed ones included.`;
    throw new DroverError('conflict', message, 'Import fewer.');
  }
  // An attached host's tombstone is kept until its links have closed, which is after the commit.
  const linked = changes.filter(({ action, detaches }) => action === 'remove' && detaches).length;
  if (linked <= MAX_TOMBSTONES) return;
  throw new DroverError(
    'tombstone_capacity',
    `This would remove ${linked} attached hosts, and one import removes up to ${MAX_TOMBSTONES}.`,
    'Detach them first, as with `drover host detach --selector`.',
  );
}

function removalOf(host: Registered): Step {
  const detaches = host.intent === 'attached';
  const fields = [{ field: 'address', from: host.entry.address }];
  return {
    change: { host: host.name, action: 'remove', fields, detaches },
    place: `Host ${quoted(host.name)}`,
    before: host,
  };
}

function stepOf(given: InventoryHost, before: Registered | undefined, compared: Compared): Step {
  const { fields } = compared;
  const edit = fields.every(isLabelField) ? 'label' : 'update';
  const action = before && !before.removed_at ? edit : 'add';
  const detaches = action === 'update' && before?.intent === 'attached';
  const change: HostChange = { host: given.name, action, fields, detaches };
  return { change, place: placeOf(given), before, compared };
}

function keysOf({ compared }: Step): string[] {
  const logins = compared ? [compared.access, ...(compared.access.jumps ?? [])] : [];
  return logins.flatMap(({ key }) => key || []);
}

/** Takes no lock, and lets other requests run between hosts. */
export async function draftImport(
  context: RegistryContext,
  actor: Actor,
  request: ImportPlanBody,
): Promise<Draft> {
  requireScope(actor, 'hosts:write');
  checkPrune(actor, request);
  const registry = await readRegistry(context.db, actor);
  const keyring = new Keyring(request.keys);
  const comparing = {
    sealer: context.sealer,
    actor,
    keyring,
    ownedLabels: request.ownedLabels ?? ['*'],
  };
  const problems = new Problems();
  const seen = new Map<string, InventoryHost>();
  const listed: [InventoryHost, Step][] = [];
  for (const given of request.hosts) {
    await yieldToEventLoop();
    try {
      const first = seen.get(given.name);
      if (first)
        throw invalidRequest(
          `It is also listed ${first.source ? `at ${first.source}` : 'earlier'}.`,
        );
      seen.set(given.name, given);
      const row = registry.get(given.name);
      const compared = await compareHost(comparing, given, row?.removed_at ? undefined : row);
      listed.push([given, stepOf(given, row, compared)]);
    } catch (error) {
      problems.add(placed(placeOf(given), error));
    }
  }
  problems.throwIfAny();

  const edits = listed.map(([, step]) => step).filter(({ change }) => change.fields.length > 0);
  // Unattached hosts go first, because their tombstones can be dropped to make room for later ones.
  const removals = unlisted(registry, request)
    .map(removalOf)
    .sort((a, b) => Number(a.change.detaches) - Number(b.change.detaches));
  const steps = [...edits, ...removals];
  checkLimits(registry, steps);
  const plan = {
    digest: digestOf(steps.map(({ change, before }) => [change, before?.generation])),
    changes: steps.map(({ change }) => change),
    unchanged: listed.length - edits.length,
    keys: [...new Set(edits.flatMap(keysOf))],
    warnings: warningsOf(listed, removals.length),
  };
  return { plan, steps, keyring, basis: basisOf(registry, request) };
}

/** What an import would change. It changes nothing, and dials no host. */
export async function planImport(
  context: RegistryContext,
  actor: Actor,
  request: ImportPlanBody,
): Promise<ImportPlan> {
  return (await draftImport(context, actor, request)).plan;
}
