import { type Command, Option } from 'commander';
import { invalidRequest } from '#api/error';
import type { ReleaseView, UploadReleaseQuery } from '#api/releases';
import { addBundledRelease, uploadRelease } from '#cli/client/releases';
import { Rest } from '#cli/client/rest';
import { type Columns, Output } from '#cli/terminal/output';
import { addCommand, examples, type JsonOption } from './options.ts';
import { checkChecksum, isArchive, withHubFrom } from './release-archive.ts';

const MIB = 1024 * 1024;

const COLUMNS: Columns<ReleaseView> = {
  VERSION: (release) => release.version,
  PLATFORM: (release) => release.platform,
  FAMILY: (release) => release.family,
  TARGET: (release) => release.isTarget,
  SIZE: (release) => `${(release.size / MIB).toFixed(1)} MiB`,
  'SHA-256': (release) => release.digest.slice(0, 12),
  ADDED: (release) => release.createdAt,
};

type Labels = UploadReleaseQuery;

async function addFile(
  rest: Rest,
  file: string,
  labels: Labels,
  checksums?: string,
): Promise<ReleaseView> {
  await checkChecksum(file, checksums);
  if (!isArchive(file)) return uploadRelease(rest, file, labels);
  return withHubFrom(file, (hub, platform) =>
    uploadRelease(rest, hub, { ...labels, platform: labels.platform ?? platform }),
  );
}

function required(version: string | undefined): string {
  if (version !== undefined) return version;
  throw invalidRequest('A file needs a version to be known by.', 'Add --version.');
}

async function add(
  file: string | undefined,
  options: Partial<Labels> & JsonOption & { bundled?: boolean; checksums?: string },
) {
  const { bundled = false, version, platform, family } = options;
  if (bundled === (file !== undefined)) {
    throw invalidRequest(
      'A release is either a file or the bundled hub.',
      'Give FILE or --bundled.',
    );
  }
  const rest = await Rest.connect();
  const release = await (file === undefined
    ? addBundledRelease(rest, version)
    : addFile(rest, file, { version: required(version), platform, family }, options.checksums));
  const next = release.isTarget
    ? 'It is the target release.'
    : `\`drover release use ${release.version}\` makes it the target.`;
  const text = `Added release ${release.version} (${release.platform}). ${next}`;
  new Output(options).result(release, text);
}

async function list(options: JsonOption) {
  const releases = await (await Rest.connect()).list('GET /v1/releases', 'releases');
  const ifEmpty = 'No releases. `drover release add --bundled` adds the bundled hub.';
  new Output(options).list({ releases }, releases, COLUMNS, ifEmpty);
}

async function use(version: string, options: JsonOption) {
  const rest = await Rest.connect();
  const target = await rest.request('PUT /v1/target-release', { body: { version } });
  const text = `${version} is the target release. Running hubs change only when you deploy.`;
  new Output(options).result(target, text);
}

async function remove(version: string, options: JsonOption) {
  await (await Rest.connect()).request('DELETE /v1/releases/{version}', { params: { version } });
  new Output(options).result({ version, removed: true }, `Removed release ${version}.`);
}

export function addReleaseCommands(program: Command): void {
  const release = program.command('release').description('store the hubs that Drover deploys');
  addCommand(release, 'add [file]', 'store a hub of up to 1 GiB; the first becomes the target')
    .option('--version <version>', 'what to call it; a file needs one')
    .option(
      '--platform <platform>',
      'any, or such as linux/arm64 or darwin/arm64 (default: linux/amd64)',
    )
    .option('--family <family>', 'the family that its launch-check reports (default: evener)')
    .option(
      '--checksums <file>',
      'SHA-256s to check it against (default: checksums.txt beside an archive)',
    )
    .addOption(
      new Option('--bundled', "add Drover's own hub, not a file").conflicts([
        'platform',
        'family',
        'checksums',
      ]),
    )
    .addHelpText(
      'after',
      examples(
        'drover release add --bundled',
        'drover release add evener_linux_amd64.tar.gz --version 1.5.0',
        'drover release add ./evener --version 1.5.0 --platform linux/arm64',
      ),
    )
    .action(add);
  addCommand(release, 'list', 'list the releases')
    .addHelpText('after', examples('drover release list'))
    .action(list);
  addCommand(release, 'use <version>', 'choose what attach installs and deploy plans')
    .addHelpText('after', examples('drover release use 1.5.0'))
    .action(use);
  addCommand(release, 'remove <version>', 'delete a release that is not in use')
    .addHelpText('after', examples('drover release remove 1.4.0'))
    .action(remove);
}
