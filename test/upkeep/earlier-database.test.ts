import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import manifest from '#package' with { type: 'json' };
import { Cli } from '#test/cli/command';
import { databaseAnswers, FIXTURE_PASSPHRASE } from '#test/fixtures/database-answers';
import { keptFixtures } from '#test/fixtures/kept';
import { useFleet } from '#test/support/fleet';
import { createDatabase, query } from '#test/support/lived-in';

const fleet = useFleet({ replicas: 0, release: null });
const fixtures = keptFixtures('database.sql');

test('this version has left a database for later ones to open', () => {
  expect(fixtures.map(([version]) => version)).toContain(manifest.version);
});

describe.each(fixtures)('what Drover %s left', (version, dir) => {
  const read = (name: string) => readFileSync(join(dir, name), 'utf8');
  const { secretKey, token, found } = JSON.parse(read('database-answers.json'));
  const suffix = version.replaceAll(/\W/g, '_');

  test('its database opens whole', async () => {
    const DATABASE_URL = await createDatabase(fleet, `dumped_${suffix}`);
    await query(DATABASE_URL, read('database.sql'));

    const env = { DATABASE_URL, DROVER_SECRET_KEY: secretKey };
    expect(await databaseAnswers(fleet, env, token)).toMatchObject(found);
  });

  test('its backup restores whole, under another key', async () => {
    const DATABASE_URL = await createDatabase(fleet, `restored_${suffix}`);
    const env = { DATABASE_URL, DROVER_SECRET_KEY: fleet.secretKey };
    const cli = new Cli(() => ({
      ...fleet.env,
      ...env,
      DROVER_BACKUP_PASSPHRASE: FIXTURE_PASSPHRASE,
    }));
    await cli.ok('restore', join(dir, 'drover.backup'), '--keep-tokens');

    expect(await databaseAnswers(fleet, env, token)).toMatchObject({
      ...found,
      events: [...found.events, { type: 'installation.restored' }],
      rows: { ...found.rows, events: found.rows.events + 1 },
    });
  });
});
