import { createReadStream } from 'node:fs';
import { appendFile, readFile, writeFile } from 'node:fs/promises';
import { request } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { installedDigest, useFleet } from '#test/support/fleet';

const MIB = 2 ** 20;
const fleet = useFleet();

async function peakMemoryMib(pid: number) {
  return Number(/VmHWM:\s+(\d+)/.exec(await readFile(`/proc/${pid}/status`, 'utf8'))![1]) / 1024;
}

test(
  'a 200 MiB release streams through upload, Postgres and SSH',
  { timeout: 300_000 },
  async () => {
    const host = await fleet.attachHost();
    // A shell script ends at its exec, so the padding is carried but never read.
    const file = join(fleet.dir, 'big');
    await writeFile(join(host.home, 'inner.cjs'), await readFile('dist/hub.cjs'));
    await writeFile(file, '#!/bin/sh\nexec node "$HOME/inner.cjs" "$@"\n');
    for (let mib = 0; mib < 200; mib++) await appendFile(file, Buffer.alloc(MIB, mib));
    const { pid } = fleet.live[0]!.child;
    const before = await peakMemoryMib(pid!);

    const release: any = await new Promise((resolve, reject) => {
      const url = `${fleet.api.url}/v1/releases?version=big&family=drover&platform=any`;
      const headers = {
        authorization: `Bearer ${fleet.token}`,
        'content-type': 'application/octet-stream',
      };
      const upload = request(url, { method: 'POST', headers }, (response) =>
        resolve(json(response)),
      );
      createReadStream(file).pipe(upload.on('error', reject));
    });
    const operation = await fleet.api.finished(
      await fleet.api.startDeploy(host.name, { version: 'big' }),
      200_000,
    );

    expect(release.size).toBeGreaterThan(200 * MIB);
    expect(operation).toMatchObject({ state: 'complete' });
    expect(await installedDigest(host)).toBe(release.digest);
    const growth = (await peakMemoryMib(pid!)) - before;

    expect(growth).toBeLessThan(150);
  },
);
