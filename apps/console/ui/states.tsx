import type { UseInfiniteQueryResult } from '@tanstack/react-query';
import {
  CircleAlert,
  CircleCheck,
  Info,
  LoaderCircle,
  type LucideIcon,
  TriangleAlert,
} from 'lucide-react';
import { type ReactNode, type Ref, useState } from 'react';
import { DroverError, explain, hasCode } from '#api/error';
import { nameFields, partsOfField } from '#api/field-errors';
import type { Read } from '#console/api/queries.ts';
import type { Tone } from './badge.tsx';
import { Button } from './button.tsx';
import { Prose } from './prose.tsx';

const ICONS: Record<Tone, LucideIcon> = {
  neutral: Info,
  accent: Info,
  success: CircleCheck,
  warning: TriangleAlert,
  danger: CircleAlert,
};

interface NoticeProps {
  tone?: Tone;
  title?: ReactNode;
  actions?: ReactNode;
  children?: ReactNode;
  ref?: Ref<HTMLDivElement>;
}

export function Notice({
  tone = 'neutral',
  title,
  actions,
  children,
  ref,
}: NoticeProps): ReactNode {
  const Icon = ICONS[tone];
  return (
    <div
      ref={ref}
      className="notice"
      data-tone={tone}
      role={tone === 'danger' ? 'alert' : undefined}
    >
      <Icon />
      <div>
        {title && <strong>{title}</strong>}
        {children && <div>{children}</div>}
      </div>
      {actions && <div className="row">{actions}</div>}
    </div>
  );
}

/** The label of the control that fills a field of the request, which is named as the field is. */
function labelIn(form: HTMLFormElement | null | undefined, field: string): string | undefined {
  const control = form?.elements.namedItem(partsOfField(field)[0] ?? '');
  return (control as HTMLInputElement | null | undefined)?.labels?.[0]?.textContent ?? undefined;
}

/** The cause and the next step. Nothing, if there is no error. */
export function ErrorNotice({
  error,
  retry,
}: {
  error: unknown;
  retry?: () => unknown;
}): ReactNode {
  const [notice, setNotice] = useState<HTMLDivElement | null>(null);
  if (!error) return null;
  const labelOf = (field: string): string | undefined => labelIn(notice?.closest('form'), field);
  const isKnown = error instanceof DroverError;
  return (
    <Notice
      ref={setNotice}
      tone="danger"
      title={<Prose text={isKnown ? nameFields(error, labelOf) : explain(error)} />}
      actions={
        retry && (
          <Button small onClick={() => void retry()}>
            Try again
          </Button>
        )
      }
    >
      {isKnown && error.next && <Prose text={error.next} />}
    </Notice>
  );
}

/** Says what is being waited for. */
export function Spinner({ children }: { children: ReactNode }): ReactNode {
  return (
    <p className="row muted" role="status">
      <LoaderCircle className="spin" />
      {children}
    </p>
  );
}

export function Loading(): ReactNode {
  return (
    <div className="loading" role="status" aria-label="Loading">
      <div />
      <div />
      <div />
    </div>
  );
}

interface EmptyProps {
  icon?: LucideIcon;
  title: string;
  action?: ReactNode;
  children?: ReactNode;
}

export function Empty({ icon: Icon, title, action, children }: EmptyProps): ReactNode {
  return (
    <div className="empty">
      {Icon && <Icon />}
      <strong>{title}</strong>
      {children && <p className="muted">{children}</p>}
      {action}
    </div>
  );
}

interface LoadedProps<Data> {
  query: Read<Data>;
  children: (data: Data) => ReactNode;
}

/** Shows a query's loading state, its error or its data. The last data stays on screen during a disconnect. */
export function Loaded<Data>({ query, children }: LoadedProps<Data>): ReactNode {
  const { data, error, refetch } = query;
  if (data === undefined)
    return error ? <ErrorNotice error={error} retry={refetch} /> : <Loading />;
  return (
    <>
      {!hasCode(error, 'store_unavailable') && <ErrorNotice error={error} retry={refetch} />}
      {children(data)}
    </>
  );
}

export function LoadMore({ query }: { query: UseInfiniteQueryResult }): ReactNode {
  if (!query.hasNextPage) return null;
  return (
    <div className="load-more">
      <Button busy={query.isFetchingNextPage} onClick={() => void query.fetchNextPage()}>
        Show more
      </Button>
    </div>
  );
}
