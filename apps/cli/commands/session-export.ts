import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { open, rename } from 'node:fs/promises';
import { type Command, Option } from 'commander';
import { EXPORT_FORMATS, SHARE_PREFIX, SHARED_REF } from '#api/constants';
import { DroverError, hasCode, invalidRequest } from '#api/error';
import type { ExportFormat } from '#api/shares';
import { Rest } from '#cli/client/rest';
import { normaliseUrl } from '#cli/client/target';
import { note } from '#cli/terminal/output';
import { removingAfter } from '#cli/terminal/temporary';
import { safeJsonText, safeText } from '#cli/terminal/text';
import { addCommand, examples, type JsonOption } from './options.ts';
import { SESSION_HELP, sessionRef } from './session-argument.ts';

const TIMEOUT_MS = 60 * 60_000;
const LINK = new RegExp(`^(https?://.+)/share#(${SHARE_PREFIX}[\\w-]+)$`);

interface ExportOptions extends JsonOption {
  format?: ExportFormat;
  output?: string;
}

type Write = (text: string) => Promise<void>;

async function download(given: string, format: ExportFormat, write: Write): Promise<void> {
  const [, url, token] = LINK.exec(given) ?? [];
  const rest = url ? new Rest({ url: normaliseUrl(url, 'The link'), token }) : await Rest.connect();
  const clean = format === 'json' ? safeJsonText : safeText;
  let hasBegun = false;
  const input = {
    params: { ref: url ? SHARED_REF : given },
    query: { format },
    timeoutMs: TIMEOUT_MS,
  };
  try {
    for await (const text of rest.text('GET /v1/sessions/{ref}/export', input)) {
      hasBegun = true;
      await write(text.split('\n').map(clean).join('\n'));
    }
  } catch (error) {
    if (url && hasCode(error, 'unauthenticated'))
      throw new DroverError(error.code, 'This share link does not work.', 'Ask for another.');
    if (!hasBegun || !hasCode(error, 'store_unavailable')) throw error;
    throw new DroverError(error.code, 'The export was cut short.', 'Run it again.');
  }
}

async function toStdout(text: string): Promise<void> {
  if (!process.stdout.write(text)) await once(process.stdout, 'drain');
}

/** The file appears only when it is whole. */
async function intoFile(path: string, fill: (write: Write) => Promise<void>): Promise<void> {
  const unwritable = (error: unknown): DroverError => {
    const { code } = error as NodeJS.ErrnoException;
    return invalidRequest(`Cannot write ${path} (${code}).`, 'Choose another place.');
  };
  const partial = `${path}.${randomUUID()}.partial`;
  await removingAfter(partial, async () => {
    await using file = await open(partial, 'wx', 0o600);
    await fill((text) => file.appendFile(text).catch((error) => Promise.reject(unwritable(error))));
    await rename(partial, path);
  }).catch((error: unknown) => {
    throw error instanceof DroverError ? error : unwritable(error);
  });
}

async function exportSession(given: string, { json, format, output }: ExportOptions) {
  const chosen = format ?? (json || output?.endsWith('.json') ? 'json' : 'markdown');
  if (output === undefined) return download(given, chosen, toStdout);
  await intoFile(output, (write) => download(given, chosen, write));
  note(`Wrote ${output}.`);
}

export function addExportCommand(session: Command): void {
  addCommand(session, 'export', "write a session's whole transcript")
    .argument('<session>', `${SESSION_HELP}; or a share link`, (text) =>
      LINK.test(text) ? text : sessionRef(text),
    )
    .addOption(
      new Option('--format <format>', 'default: markdown, or json for a .json file')
        .choices(EXPORT_FORMATS)
        .conflicts('json'),
    )
    .option('-o, --output <file>', 'write it there in place of stdout')
    .addHelpText(
      'after',
      examples(
        'drover session export "$session" -o notes.md',
        'drover session export "$session" --json',
      ),
    )
    .action(exportSession);
}
