import { ensurePrograms } from '#embedded/programs';

/** Installs the servers once, before any test file needs them. */
export default async function setup(): Promise<void> {
  await ensurePrograms(['postgres', 'redis', 'sshd'], (line) => console.error(line));
}
