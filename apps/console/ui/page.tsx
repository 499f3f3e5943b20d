import { ChevronRight } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link, useLocation } from 'wouter';

interface PageProps {
  title: string;
  /** The list that this page is an item of. */
  parent?: { href: string; label: string };
  /** Beside the title. */
  status?: ReactNode;
  description?: ReactNode;
  actions?: ReactNode;
  /** As tall as the window, for content that scrolls by itself. */
  fill?: boolean;
  children: ReactNode;
}

export function Page(props: PageProps): ReactNode {
  const { title, parent, status, description, actions, fill, children } = props;
  return (
    <div className="page" data-fill={fill || undefined}>
      <title>{`${title} · Drover`}</title>
      <header className="page-header">
        <div>
          <div className="page-title">
            {parent && (
              <Link href={parent.href} className="crumb">
                {parent.label}
                <ChevronRight />
              </Link>
            )}
            <h1>{title}</h1>
            {status}
          </div>
          {description && <p className="muted">{description}</p>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </header>
      {children}
    </div>
  );
}

interface SectionProps {
  title: string;
  description?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

export function Section({ title, description, actions, children }: SectionProps): ReactNode {
  return (
    <section className="section" aria-label={title}>
      <header>
        <div>
          <h2>{title}</h2>
          {description && <p className="muted">{description}</p>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </header>
      {children}
    </section>
  );
}

export function Card({ children }: { children: ReactNode }): ReactNode {
  return <div className="card stack">{children}</div>;
}

/** The filters above a list. */
export function Toolbar({ children }: { children: ReactNode }): ReactNode {
  return <div className="toolbar">{children}</div>;
}

/** Names and values. One whose value is undefined, false or empty is left out. */
export function Facts({ facts }: { facts: Record<string, ReactNode> }): ReactNode {
  return (
    <dl className="facts">
      {Object.entries(facts)
        .filter(([, value]) => Boolean(value) || value === 0)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

interface TabsProps {
  label: string;
  tabs: readonly { href: string; label: string }[];
}

export function Tabs({ label, tabs }: TabsProps): ReactNode {
  const [path] = useLocation();
  return (
    <nav className="tabs" aria-label={label}>
      {tabs.map(({ href, label: text }) => (
        <Link key={href} href={href} aria-current={decodeURI(href) === path ? 'page' : undefined}>
          {text}
        </Link>
      ))}
    </nav>
  );
}
