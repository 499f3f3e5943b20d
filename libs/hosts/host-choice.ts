import { type Actor, canSee, matches } from '#api/actor';
import { DroverError, invalidRequest } from '#api/error';
import type { HostChoice } from '#api/host-batches';
import { formatSelector, parseSelector } from '#api/labels';
import type { Db } from '#store/database';
import { hostNotFound } from './hosts.ts';

/** The sorted names of the hosts that a call is for. Matching none is an error, since it may be a typo. */
export async function chooseHosts(
  db: Db,
  actor: Actor,
  { hosts, selector }: HostChoice,
): Promise<string[]> {
  if ((hosts === undefined) === (selector === undefined)) {
    throw invalidRequest('Give either hosts or a selector.', 'The selector * means every host.');
  }
  const wanted = parseSelector(selector ?? '');
  const rows = await db
    .selectFrom('hosts')
    .select(['name', 'labels'])
    .where('removed_at', 'is', null)
    .execute();
  const found = new Set(
    rows
      .filter(({ labels }) => canSee(actor, labels) && matches(wanted, labels))
      .map(({ name }) => name),
  );
  const unknown = hosts?.find((name) => !found.has(name));
  if (unknown !== undefined) throw hostNotFound(unknown);
  if (found.size > 0) return [...new Set(hosts ?? found)].sort();
  const labels = formatSelector(wanted);
  throw new DroverError(
    'host_not_found',
    labels ? `No host has the labels ${labels}.` : 'There are no hosts.',
    '`drover host list` shows the hosts and their labels.',
  );
}
