import type { ReactNode } from 'react';
import type { DiffLine } from './diff-lines.ts';

/** Each line of a diff is an element, so a longer one is shown as plain text. */
export const MAX_DIFF_LINES = 3000;

export function Output({ text, label }: { text: string; label: string }): ReactNode {
  return (
    <pre className="output" tabIndex={0} role="group" aria-label={label}>
      {text}
    </pre>
  );
}

export function Diff({ lines }: { lines: readonly DiffLine[] }): ReactNode {
  return (
    <div className="output diff" tabIndex={0} role="group" aria-label="Diff">
      {lines.map(({ kind, text, number }, index) => (
        <div key={index} data-kind={kind} data-number={number}>
          <span>{text}</span>
        </div>
      ))}
    </div>
  );
}
