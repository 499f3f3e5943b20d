import type * as acp from '@agentclientprotocol/sdk';
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from 'diff';

const DIFF_TIMEOUT_MS = 500;

/** A content block as plain text. */
export function textOf(block: acp.ContentBlock): string {
  if (block.type === 'text') return block.text;
  if (block.type === 'resource_link') return `[${block.name}](${block.uri})`;
  if (block.type !== 'resource') return `[${block.type}]`;
  return 'text' in block.resource ? block.resource.text : `[${block.resource.uri}]`;
}

/** A change that takes too long to compare is shown as the file's whole new text. */
export function unifiedDiff(diffs: acp.Diff[]): string {
  const until = performance.now() + DIFF_TIMEOUT_MS;
  const patches = diffs.map(({ path, oldText, newText }) => {
    const timeout = until - performance.now();
    const from = typeof oldText === 'string' ? path : '/dev/null';
    const options = { timeout, context: 3, headerOptions: FILE_HEADERS_ONLY };
    const patch =
      timeout > 0 &&
      createTwoFilesPatch(from, path, oldText ?? '', newText, undefined, undefined, options);
    return patch || replacement(from, path, oldText ?? '', newText);
  });
  return patches.join('');
}

function replacement(from: string, path: string, oldText: string, newText: string): string {
  const [removed, added] = [linesOf(oldText), linesOf(newText)];
  return [
    `--- ${from}\n+++ ${path}\n@@ -1,${removed.length} +1,${added.length} @@\n`,
    removed.map((line) => `-${line}\n`).join(''),
    added.map((line) => `+${line}\n`).join(''),
  ].join('');
}

function linesOf(text: string): string[] {
  return text === '' ? [] : text.replace(/\n$/, '').split('\n');
}
