import { CircleCheck, CircleX, RotateCw, TriangleAlert } from 'lucide-react';
import type { ReactNode } from 'react';
import { ONCE, useApi } from '#console/api/index.ts';
import { Button, capitalised, ErrorNotice, Prose, Section, Spinner } from '#console/ui/index.ts';

const LOOKS = {
  ok: { tone: 'success', Icon: CircleCheck },
  warning: { tone: 'warning', Icon: TriangleAlert },
  failed: { tone: 'danger', Icon: CircleX },
};

export function Doctor({ name }: { name: string }): ReactNode {
  const { data, error, isFetching, refetch } = useApi(
    'GET /v1/hosts/{name}/doctor',
    { params: { name } },
    ONCE,
  );
  const verdict = data?.ok ? 'Every link works' : 'A link is broken';
  return (
    <Section
      title={data && !isFetching && !error ? verdict : 'Doctor'}
      description="Each link from Drover to the hub is tried in order, up to the first that is broken."
      actions={
        <Button icon={RotateCw} busy={isFetching} onClick={() => void refetch()}>
          Run again
        </Button>
      }
    >
      {isFetching ? <Spinner>Trying each link to {name}…</Spinner> : <ErrorNotice error={error} />}
      {data && !isFetching && !error && (
        <ul className="checks">
          {data.checks.map(({ name: link, status, detail, fix }, index) => {
            const { tone, Icon } = LOOKS[status];
            return (
              <li key={index} data-tone={tone}>
                <Icon className="toned" role="img" aria-label={status} />
                <strong>{capitalised(link)}</strong>
                <div>
                  <p className={status === 'ok' ? 'muted' : undefined}>
                    <Prose text={detail} />
                  </p>
                  <p className="toned">
                    <Prose text={fix} />
                  </p>
                </div>
              </li>
            );
          })}
        </ul>
      )}
    </Section>
  );
}
