import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { AddHostBody } from '#api/hosts';
import { mapConcurrently } from '#async/map-concurrently';
import { attachHost } from '#cli/client/hosts';
import { addBundledRelease } from '#cli/client/releases';
import { describeAttached } from '#cli/commands/host-state';
import type { SshHost } from '#embedded/sshd';
import { check, eventually } from './checks.ts';
import { type DemoFleet, pick, restOf } from './fleet.ts';

const FIRST_VERSION = '1.0.0';
const HOSTS_AT_ONCE = 4;

export function hubPath(host: SshHost): string {
  return join(host.home, '.local/bin/evener');
}

async function enrol(fleet: DemoFleet, host: SshHost, index: number): Promise<string> {
  const rest = restOf(fleet, pick(fleet.replicas, index));
  const { name, address, user, keyPath, home } = host;
  const privateKey = await readFile(keyPath, 'utf8');
  // An explicit path, so that an `evener` on this machine's PATH is never mistaken for the host's.
  const evenerPath = '~/.local/bin/evener';
  const body: AddHostBody = { name, address, user, privateKey, evenerPath, hostKey: fleet.hostKey };
  const added = await rest.request('POST /v1/hosts', { body: { ...body, roots: [home] } });
  check(added.outcome === 'committed', `${name} to be added`);
  const result = await attachHost(rest, name);
  check(result.attached && result.hubVersion === FIRST_VERSION, `${name} to run ${FIRST_VERSION}`);
  check(existsSync(hubPath(host)), `a hub at ${hubPath(host)}`);
  return describeAttached(result);
}

export async function untilAllOnline(fleet: DemoFleet): Promise<void> {
  for (const replica of fleet.replicas) {
    await eventually(async () => {
      const { hosts } = await restOf(fleet, replica).request('GET /v1/hosts');
      return hosts.filter((host) => host.state === 'online').length === fleet.hosts.length;
    }, `${replica.name} to see every host online`);
  }
}

/** Adds and attaches every host, which installs the bundled hub on it. */
export async function enrolHosts(fleet: DemoFleet, report: (line: string) => void): Promise<void> {
  const rest = restOf(fleet, pick(fleet.replicas, 0));
  const release = await addBundledRelease(rest, FIRST_VERSION);
  check(release.isTarget, 'the first release to become the target');
  await mapConcurrently([...fleet.hosts.entries()], HOSTS_AT_ONCE, async ([index, host]) =>
    report(await enrol(fleet, host, index)),
  );
  // Otherwise the default would be whichever happened to finish first.
  await rest.request('PUT /v1/default-host', { body: { name: pick(fleet.hosts, 0).name } });
  await untilAllOnline(fleet);
}
