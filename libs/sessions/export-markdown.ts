// A transcript as Markdown, in which nothing that a session holds becomes markup of the document.
import { stripVTControlCharacters } from 'node:util';
import type { SessionView } from '#api/sessions';
import { itemText, requestedChange, toolStatus, toolTitle } from '#appwire/items';
import type { ThreadItem, Turn } from '#appwire/threads';

/** HTML, images, link definitions, and links that are neither web addresses nor paths. */
const ACTIVE_MARKUP = /<|!\[|\]:|\]\((?!https?:\/\/|\/)/;
const CONTROLS = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu;
/** The last millisecond of the year 9999. */
const MAX_TIME = 253_402_300_799_999;

const SPEAKERS = new Map([
  ['userMessage', 'User'],
  ['steering', 'Steering'],
  ['agentMessage', 'Agent'],
  ['reasoning', 'Reasoning'],
  ['systemMessage', 'System'],
]);

function plain(value: unknown): string {
  const text = typeof value === 'string' || typeof value === 'number' ? String(value) : '';
  return stripVTControlCharacters(text).replace(/\r\n?/g, '\n').replace(CONTROLS, '\uFFFD');
}

function inline(value: unknown): string {
  return plain(value)
    .replace(/\s+/g, ' ')
    .trim()
    .replace(/[\\`*_[\]<>#&|~!$]/g, '\\$&');
}

function fenced(value: unknown): string {
  const text = plain(value).replace(/\n$/, '');
  if (!text) return '';
  let longest = 2;
  for (const [run] of text.matchAll(/`+/g)) longest = Math.max(longest, run.length);
  const fence = '`'.repeat(longest + 1);
  return `${fence}\n${text}\n${fence}\n\n`;
}

/** Part of an indented code block. Unlike a fence, that can begin before all its text is known. */
export function markdownCode(text: string): string {
  return plain(text).replaceAll('\n', '\n    ');
}

/** A quotation ends whatever its text left open, such as a code block. */
function quoted(value: unknown): string {
  const text = plain(value).trimEnd();
  if (!text || ACTIVE_MARKUP.test(text)) return fenced(text);
  return `> ${text.replaceAll('\n', '\n> ')}\n\n`;
}

function paragraph(...parts: unknown[]): string {
  const text = parts.filter(Boolean).join(' · ');
  return text && `${text}\n\n`;
}

function imagesOf({ images, outputImages }: ThreadItem): string {
  const all = [...(images ?? []), ...(outputImages ?? [])] as { name?: string; url?: string }[];
  return all
    .map(({ name, url }) => paragraph('Image', inline(name), url?.startsWith('/') && inline(url)))
    .join('');
}

export function markdownHead(session: SessionView, exportedAt: string): string {
  const { ref, title, cwd, createdAt } = session;
  const facts = { Session: ref, Directory: cwd, Started: createdAt, Exported: exportedAt };
  const lines = Object.entries(facts).map(([name, fact]) => fact && `- ${name}: ${inline(fact)}\n`);
  return `# ${inline(title || ref)}\n\n${lines.join('')}\n`;
}

export function markdownTurn({ startedAt = 0, status }: Turn, number: number): string {
  const time = startedAt > 0 && startedAt <= MAX_TIME && new Date(startedAt).toISOString();
  return `## ${paragraph(`Turn ${number}`, time && `${time.slice(0, 19)}Z`, inline(status))}`;
}

export function markdownTurnEnd({ error }: Turn): string {
  return error?.message ? paragraph('**Error**') + fenced(error.message) : '';
}

export function markdownItem(item: ThreadItem): string {
  const { type, exitCode } = item;
  const [text, status] = [itemText(item), toolStatus(item)];
  if (type === 'commandExecution') {
    const heading = paragraph(
      '**Tool**',
      inline(item.toolName),
      inline(toolTitle(item)),
      status !== 'completed' && inline(status),
      typeof exitCode === 'number' && `exit ${exitCode}`,
    );
    const change = requestedChange(item)?.join('\n');
    const blocks = [item.argumentsJson, change, item.output, item.error].map(fenced);
    return heading + blocks.join('') + imagesOf(item);
  }
  const heading = paragraph(
    `**${SPEAKERS.get(type) ?? 'Item'}**`,
    !SPEAKERS.has(type) && inline(type),
  );
  const body = type === 'agentMessage' || type === 'reasoning' ? quoted(text) : fenced(text);
  return heading + body + imagesOf(item);
}
