export interface DiffLine {
  kind: 'file' | 'hunk' | 'added' | 'removed' | 'context' | 'note';
  text: string;
  /** In the new file, or for a removed line in the old one. */
  number?: number;
}

const HUNK = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/;
const HEADER_LINES = 8;

export function isDiff(lines: readonly string[]): boolean {
  const hunk = lines.slice(0, HEADER_LINES).findIndex((line) => HUNK.test(line));
  return lines[hunk - 1]?.startsWith('+++ ') ?? false;
}

/** Whether the next line repeats all that this `---` line says. Only then may it be hidden in an approval. */
function isRepeatedByNext(text: string, next = ''): boolean {
  if (!text.startsWith('--- ') || !next.startsWith('+++ ')) return false;
  const [from, to] = [text, next].map((line) => line.replace(/^.{4}([ab]\/)?/, ''));
  return from === to || from === '/dev/null' || to === '/dev/null';
}

/** Reads a unified diff that may be cut short or followed by prose, which a patch parser refuses. */
export function diffLines(lines: readonly string[]): DiffLine[] {
  let [before, after, leftBefore, leftAfter] = [0, 0, 0, 0];
  return lines.flatMap((text, index): DiffLine | [] => {
    const [isOld, isNew] = [/^[- ]|^$/.test(text), /^[+ ]|^$/.test(text)];
    if ((isOld || isNew) && (!isOld || leftBefore > 0) && (!isNew || leftAfter > 0)) {
      const number = isNew ? after : before;
      if (isOld) [before, leftBefore] = [before + 1, leftBefore - 1];
      if (isNew) [after, leftAfter] = [after + 1, leftAfter - 1];
      return { kind: isOld && isNew ? 'context' : isOld ? 'removed' : 'added', text, number };
    }
    const hunk = HUNK.exec(text);
    if (hunk) {
      [before, leftBefore] = [Number(hunk[1]), Number(hunk[2] ?? 1)];
      [after, leftAfter] = [Number(hunk[3]), Number(hunk[4] ?? 1)];
      return { kind: 'hunk', text };
    }
    if (isRepeatedByNext(text, lines[index + 1])) return [];
    if (!text.startsWith('+++ ')) return { kind: 'note', text };
    const named =
      text === '+++ /dev/null' && lines[index - 1]?.startsWith('--- ') ? lines[index - 1]! : text;
    return { kind: 'file', text: named.slice('+++ '.length) };
  });
}

const KINDS: Partial<Record<string, DiffLine['kind']>> = {
  '+': 'added',
  '-': 'removed',
  '@': 'hunk',
  '*': 'file',
};

/** Reads a change that has no line numbers. A patch names its files on lines that begin with `***`. */
export function changeLines(lines: readonly string[]): DiffLine[] {
  return lines
    .filter((text) => !/^\*\*\* (Begin|End) Patch$/.test(text))
    .map((text) => ({
      kind: KINDS[text.charAt(0)] ?? 'context',
      text: text.replace(/^\*\*\* /, ''),
    }));
}
