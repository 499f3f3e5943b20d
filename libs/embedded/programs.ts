import { rm } from 'node:fs/promises';
import { describePrograms, type ProgramName } from './catalog.ts';
import { SetupError } from './errors.ts';
import { type Installer, INSTALLERS, manualInstallCommand } from './installers.ts';
import { findInPrefix, findProgram, requireProgram } from './locate.ts';
import { createPrefix, markComplete, programsDir } from './prefixes.ts';
import { makeScratchDir } from './scratch.ts';
import { findOnPath } from './search-path.ts';
import { prepareSystemForSshd } from './sshd-account.ts';

export type { ProgramName };

/** Finds each program or installs it, reporting through `say` only when there is work to do. */
export async function ensurePrograms(
  needed: readonly ProgramName[],
  say: (line: string) => void,
): Promise<void> {
  const missing = await missingAmong(needed);
  if (missing.length > 0) await install(missing, say);
  if (needed.includes('sshd')) await prepareSystemForSshd(await requireProgram('sshd'), say);
}

async function install(names: readonly ProgramName[], say: (line: string) => void): Promise<void> {
  say(`Missing: ${describePrograms(names)}.`);
  let missing = names;
  for (const installer of INSTALLERS) {
    if (!(await findOnPath(installer.command))) continue;
    const place = installer.usesPrefix ? ` into ${programsDir()}` : '';
    say(`Installing with ${installer.command}${place}. No service is started or enabled.`);
    try {
      await installWith(installer, missing);
    } catch (error) {
      say(error instanceof Error ? error.message : String(error));
    }
    missing = await missingAmong(missing);
    if (missing.length === 0) return;
  }
  throw new SetupError(
    `Could not install ${describePrograms(missing)}. Run this, then try again:\n` +
      `  ${await manualInstallCommand(missing)}`,
  );
}

async function installWith(installer: Installer, names: readonly ProgramName[]): Promise<void> {
  const prefix = await createPrefix(installer.command);
  const workDir = await makeScratchDir('drover-install');
  let keep = false;
  try {
    await installer.install({ names, prefix, workDir });
    // Another process may have finished the same job meanwhile.
    const stillMissing = await missingAmong(names);
    const supplied = await Promise.all(stillMissing.map((name) => findInPrefix(prefix, name)));
    keep = supplied.some((program) => program !== undefined);
    if (keep) await markComplete(prefix);
    else if (stillMissing.length > 0) {
      throw new SetupError(
        `What ${installer.command} installed is too old or does not run. If ${programsDir()} ` +
          'is mounted noexec, set DROVER_PROGRAMS_DIR to another directory.',
      );
    }
  } finally {
    await rm(workDir, { recursive: true, force: true });
    if (!keep) await rm(prefix, { recursive: true, force: true });
  }
}

async function missingAmong(names: readonly ProgramName[]): Promise<ProgramName[]> {
  const found = await Promise.all(names.map((name) => findProgram(name)));
  return names.filter((_, index) => found[index] === undefined);
}
