// How to read an item, for everything that shows one. Hubs put the same facts in different fields.
import { diffArrays } from 'diff';
import { isObject, type JsonObject } from './protocol.ts';
import type { ThreadItem } from './threads.ts';

/** The arguments that say what a tool acts on, the most telling first. */
const SUBJECTS = ['command', 'cmd', 'file_path', 'pattern', 'path', 'url', 'query'];
/** The bundled hub names an agent's call by its ACP kind, and describes it with the agent's title. */
const TITLED_KINDS = /^(read|edit|delete|move|search|execute|think|fetch|switch_mode|other)$/;
const PATCHED_FILE = /^\*\*\* (?:Add|Update|Delete) File: (.+)$/gm;
const MAX_SUBJECT_CHARACTERS = 200;
/** A description that contains this much of its subject is taken to name it. */
const TELLING_CHARACTERS = 40;
/** Diffing takes time quadratic in this, at worst. */
const MAX_CHANGED_LINES = 500;

function textOf(value: unknown): string {
  return typeof value === 'string' ? value : '';
}

function argumentsOf({ argumentsJson }: ThreadItem): JsonObject {
  try {
    const given: unknown = JSON.parse(argumentsJson ?? '');
    return isObject(given) ? given : {};
  } catch {
    return {};
  }
}

function subjectOf(item: ThreadItem): string {
  const given = argumentsOf(item);
  const files = [...textOf(given.patch).matchAll(PATCHED_FILE)].map(([, file]) => file);
  const whole = (
    SUBJECTS.map((name) => textOf(given[name])).find(Boolean) ?? files.join(', ')
  ).trim();
  const [line = ''] = whole.slice(0, MAX_SUBJECT_CHARACTERS).split('\n', 1);
  return line === whole ? line : `${line}…`;
}

/** One line for a tool call. Evener's description is only the agent's purpose, and may be absent. */
export function toolTitle(item: ThreadItem): string {
  const [subject, description] = [subjectOf(item), textOf(item.description)];
  const telling = subject.replace(/^\S*\/(?=\S+$)|…$/g, '').slice(0, TELLING_CHARACTERS);
  if (description === '') return subject;
  if (TITLED_KINDS.test(textOf(item.toolName))) return description;
  return description.includes(telling.trim()) ? description : `${subject} (${description})`;
}

/** Evener calls a command `completed` whatever it exits with. */
export function toolStatus({ status, exitCode }: ThreadItem): ThreadItem['status'] {
  return status === 'completed' && exitCode ? 'failed' : status;
}

/** The change that a tool's arguments ask for, as lines that begin with `+`, `-` or a space. */
export function requestedChange(item: ThreadItem): string[] | undefined {
  const { patch, old_string: before, new_string: after } = argumentsOf(item);
  if (typeof patch === 'string' && patch !== '') return linesOf(patch);
  if (typeof before !== 'string' || typeof after !== 'string') return undefined;
  const [from, to] = [linesOf(before), linesOf(after)];
  const parts = diffArrays(from, to, { maxEditLength: MAX_CHANGED_LINES }) ?? [
    { value: from, removed: true, added: false },
    { value: to, removed: false, added: true },
  ];
  return parts.flatMap(({ value, added, removed }) =>
    value.map((line) => (added ? '+' : removed ? '-' : ' ') + line),
  );
}

function linesOf(text: string): string[] {
  return text === '' ? [] : text.replace(/\n$/, '').split('\n');
}

/** Evener heads a system event with its description, and some events have nothing else. */
export function itemText({ type, description, text }: ThreadItem): string {
  const heading = type === 'systemMessage' ? textOf(description) : '';
  const body = textOf(text);
  return body.startsWith(heading) ? body : [heading, body].filter(Boolean).join(': ');
}

/** Removing a control sequence, or printing an invisible character, could hide part of a request. */
export function spellOut(text: string): string {
  return text.replace(/(?![\t\n])[\p{Cc}\p{Cf}]/gu, (found) => {
    const code = (found.codePointAt(0) ?? 0).toString(16);
    return code.length > 2 ? `\\u{${code}}` : `\\x${code.padStart(2, '0')}`;
  });
}
