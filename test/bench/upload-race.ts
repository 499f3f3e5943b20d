// One file to every host, each copy proved by a checksum on its host.
import { createHash, randomBytes } from 'node:crypto';
import { readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { APPWIRE_VERSION } from '#appwire/protocol';
import { run } from '#embedded/run';
import type { SshHost } from '#embedded/sshd';
import type { FencedHost } from '#host-shell/fence';
import { Installer } from '#host-shell/install';
import { withTarget } from '#hosts/dial';
import { readFile as readRelease, storeFile, type StoredFile } from '#releases/release-files';
import type { Db } from '#store/database';
import type { TestFleet } from '#test/support/fleet';
import type { Ansible } from './ansible.ts';
import type { OpenSsh } from './open-ssh.ts';
import type { Race } from './race.ts';

const DEADLINE_MS = 120_000;
/** The name that Drover gives an upload under epoch 1. The peers use it too. */
const UPLOADED = '.evener-staged-1';

export interface UploadSetting {
  fleet: TestFleet;
  db: Db;
  hosts: SshHost[];
  ssh: OpenSsh;
  ansible: Ansible;
  bytes: number;
}

type Work = StoredFile & { path: string };

/** Random, behind a line of shell that answers the `launch-check` which follows Drover's checksum. */
function randomRelease(bytes: number): Buffer {
  const check = JSON.stringify({ protocol: APPWIRE_VERSION, version: 'random' });
  const file = randomBytes(bytes);
  file.write(`#!/bin/sh\necho '${check}'; exit\n`.padEnd(256, '\n'));
  return file;
}

/** A deploy's own upload and verify steps, from Postgres and over a new login. No route runs them alone. */
async function uploadByDrover({ fleet, db }: UploadSetting, host: SshHost, work: Work) {
  const key = await readFile(host.keyPath, 'utf8');
  const hostKey = { type: 'ssh-ed25519', fingerprint: fleet.sshd.hostKeyFingerprint };
  const target = {
    ...host,
    host: '127.0.0.1',
    port: fleet.sshd.port,
    hostKey,
    pinHostKey: () => Promise.resolve(hostKey),
    keys: () => [key],
    jumps: [],
    timeoutMs: DEADLINE_MS,
  };
  const signal = AbortSignal.timeout(DEADLINE_MS);
  await withTarget(target, [signal], async (ssh) => {
    // Neither step reads the fence, but for its epoch.
    const fenced = { ssh, fence: { epoch: 1 } } as FencedHost;
    const installer = new Installer(fenced, join(host.home, 'evener'), {});
    await installer.upload(readRelease(db, work.fileId), work.size, signal);
    await installer.verify(work.digest, signal);
  });
}

async function uploadBySsh({ ssh }: UploadSetting, host: SshHost, { path, digest }: Work) {
  const remote = `cat >"$HOME/${UPLOADED}" && sha256sum <"$HOME/${UPLOADED}"`;
  const output = await run(
    ['sh', '-c', 'exec ssh "$@" <"$0"', path, ...ssh.args, host.name, remote],
    { env: ssh.env, label: 'ssh', timeoutMs: DEADLINE_MS },
  );
  if (!output.includes(digest)) throw new Error(`ssh to ${host.name} printed ${output}`);
}

export function uploadRace(setting: UploadSetting): Race<Work> {
  const { fleet, db, hosts, ansible, bytes } = setting;
  const onEach = (upload: typeof uploadBySsh) => (work: Work) =>
    Promise.all(hosts.map((host) => upload(setting, host, work)));
  const check = async ({ digest }: Work): Promise<void> => {
    for (const { name, home } of hosts) {
      const path = join(home, UPLOADED);
      const found = createHash('sha256').update(await readFile(path));
      if (found.digest('hex') !== digest) throw new Error(`${name} got another file`);
      await rm(path);
    }
  };
  return {
    name: 'upload',
    async prepare() {
      const [file, path] = [randomRelease(bytes), join(fleet.dir, 'upload')];
      await writeFile(path, file);
      return { ...(await storeFile(db, piecesOf(file))), path };
    },
    entrants: {
      Drover: { run: onEach(uploadByDrover), check },
      ssh: { run: onEach(uploadBySsh), check },
      // `copy` compares checksums itself.
      Ansible: {
        run: ({ path }) => ansible.play([{ copy: { src: path, dest: `{{ home }}/${UPLOADED}` } }]),
        check,
      },
    },
  };
}

/** As they come from a socket, when a release is added. */
function* piecesOf(file: Buffer): Iterable<Buffer> {
  for (let at = 0; at < file.length; at += 65_536) yield file.subarray(at, at + 65_536);
}
