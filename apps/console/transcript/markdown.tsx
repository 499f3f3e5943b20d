import { memo, type ReactNode, useDeferredValue } from 'react';
import ReactMarkdown, { type Components } from 'react-markdown';
import remarkGfm from 'remark-gfm';
import { Fallback } from './fallback.tsx';
import { outsideUrl } from './text.ts';

/** Parsing is quadratic at worst, so a longer message is shown as it was written. */
const MAX_MARKDOWN_LENGTH = 32 * 1024;
const PLUGINS = [remarkGfm];

export function OutsideLink({
  href,
  children,
}: {
  href?: string;
  children?: ReactNode;
}): ReactNode {
  const url = outsideUrl(href);
  if (!url) return <span title={href}>{children}</span>;
  return (
    <a href={url} title={url} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}

const PARTS: Components = {
  a: ({ href, children }) => <OutsideLink href={href}>{children}</OutsideLink>,
  // Loading it would tell another site who is reading, and whatever its address holds.
  img: ({ src, alt }) => <OutsideLink href={src}>[image: {alt || src}]</OutsideLink>,
  pre: ({ children }) => <pre tabIndex={0}>{children}</pre>,
  table: ({ children }) => <table tabIndex={0}>{children}</table>,
  input: ({ checked }) => (checked ? '☑' : '☐'),
  h1: 'h3',
  h2: 'h3',
};

const Parsed = memo(({ text }: { text: string }) => (
  <ReactMarkdown remarkPlugins={PLUGINS} components={PARTS}>
    {text}
  </ReactMarkdown>
));

/** HTML in it is shown as text. */
export function Markdown({ text }: { text: string }): ReactNode {
  const settled = useDeferredValue(text);
  const plain = <p className="verbatim">{text}</p>;
  return (
    <div className="markdown">
      {text.length > MAX_MARKDOWN_LENGTH ? (
        plain
      ) : (
        <Fallback instead={plain}>
          <Parsed text={settled} />
        </Fallback>
      )}
    </div>
  );
}
