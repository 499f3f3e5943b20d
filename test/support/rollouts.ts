import { expect, vi } from 'vitest';
import { mapConcurrently } from '#async/map-concurrently';
import type { SshHost } from '#embedded/sshd';
import type { Rest } from './clients.ts';
import type { TestFleet } from './fleet.ts';
import { hubStarts } from './releases.ts';

/** Attached hosts `group-1` and so on, which the selector `group=NAME` picks. */
export function attachGroup(fleet: TestFleet, group: string, size: number) {
  const names = Array.from({ length: size }, (_, index) => `${group}-${index + 1}`);
  return mapConcurrently(names, 4, (name) => fleet.attachHost(name, { labels: { group } }));
}

export function planRollout(api: Rest, group: string, spec: object) {
  return api.post('/v1/rollouts/plan', { selector: `group=${group}`, ...spec });
}

export async function startRollout(api: Rest, group: string, spec: object) {
  const { planId } = await planRollout(api, group, spec);
  return api.post('/v1/rollouts', { planId });
}

export function statesOf({ hosts }: { hosts: { state: string }[] }) {
  return hosts.map(({ state }) => state);
}

/** Waits until the hosts are in these states, in the order of the plan. */
export async function reaches(api: Rest, { id }: { id: string }, states: string[]) {
  await expect
    .poll(async () => statesOf(await api.get(`/v1/rollouts/${id}`)), {
      timeout: 60_000,
      interval: 200,
    })
    .toEqual(states);
  return api.get(`/v1/rollouts/${id}`);
}

export function ended(api: Rest, { id }: { id: string }, timeout = 90_000) {
  const read = async () => {
    const rollout = await api.get(`/v1/rollouts/${id}`);
    expect(rollout, JSON.stringify(rollout.hosts)).toHaveProperty('finishedAt');
    return rollout;
  };
  return vi.waitFor(read, { timeout, interval: 200 });
}

export async function rollOut(api: Rest, group: string, spec: object) {
  return ended(api, await startRollout(api, group, spec));
}

/** The versions that each host's hub has been started as, in order. */
export function startsOf(hosts: SshHost[]) {
  return Promise.all(hosts.map(async (host) => (await hubStarts(host)).join(' ')));
}
