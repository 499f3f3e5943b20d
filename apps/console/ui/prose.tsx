import type { ReactNode } from 'react';

/** One of Drover's messages, with what it puts between backticks set as code. */
export function Prose({ text = '' }: { text: string | undefined }): ReactNode {
  return text
    .split(/`([^`\n]+)`/)
    .map((part, index) => (index % 2 === 1 ? <code key={index}>{part}</code> : part));
}
