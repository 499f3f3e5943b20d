import { ensurePrograms } from '#embedded/programs';
import { offerSharedPostgres } from './shared-postgres.ts';

/** Installs the servers once, before any test file needs them. */
export default async function setup() {
  await ensurePrograms(['postgres', 'redis', 'sshd'], (line) => console.error(line));
  return offerSharedPostgres();
}
