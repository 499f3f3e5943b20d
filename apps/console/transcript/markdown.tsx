import { memo, type ReactNode, useEffect, useRef, useState } from 'react';
import ReactMarkdown, { type Components } from 'react-markdown';
import remarkGfm from 'remark-gfm';
import { Fallback } from './fallback.tsx';
import { isCheapToParse, outsideUrl } from './text.ts';

const CHARACTERS_PER_MS_OF_REST = 30;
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
  // Images are not loaded. That would tell another site who is reading, and leak any data in the URL.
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

/** A growing message is parsed again less often the longer it is, which leaves time for typing. */
function usePaced(text: string): string {
  const [paced, setPaced] = useState(text);
  const dueAt = useRef(0);
  useEffect(() => {
    const show = (): void => {
      dueAt.current = performance.now() + text.length / CHARACTERS_PER_MS_OF_REST;
      setPaced(text);
    };
    const timer = setTimeout(show, dueAt.current - performance.now());
    return () => clearTimeout(timer);
  }, [text]);
  return paced;
}

/** HTML in it is shown as text. */
export function Markdown({ text }: { text: string }): ReactNode {
  const paced = usePaced(text);
  const plain = <p className="verbatim">{paced}</p>;
  return (
    <div className="markdown">
      {isCheapToParse(paced) ? (
        <Fallback instead={plain}>
          <Parsed text={paced} />
        </Fallback>
      ) : (
        plain
      )}
    </div>
  );
}
