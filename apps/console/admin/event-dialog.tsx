import './admin.css';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import type { EventView } from '#api/events';
import { sessionHref } from '#console/sessions/state.tsx';
import { Dialog, Facts } from '#console/ui/index.ts';

export function Json({ label, value }: { label: string; value: unknown }): ReactNode {
  return (
    <pre className="json" tabIndex={0} role="group" aria-label={label}>
      {JSON.stringify(value, null, 2)}
    </pre>
  );
}

export function EventDialog({
  event,
  onClose,
}: {
  event: EventView;
  onClose: () => void;
}): ReactNode {
  const { type, timestamp, host, actor, tokenId, requestId, operationId, data } = event;
  const filter = (name: string, value: string | undefined, text = value): ReactNode =>
    value && (
      <Link
        href={`/events?${new URLSearchParams({ [name]: value })}`}
        title="Show its events"
        onClick={onClose}
      >
        {text}
      </Link>
    );
  return (
    <Dialog wide title={type} onClose={onClose}>
      <div className="stack">
        <Facts
          facts={{
            Time: timestamp,
            Host: filter('host', host),
            Session: typeof data.ref === 'string' && (
              <Link href={sessionHref(data.ref)}>{data.ref}</Link>
            ),
            By: filter('actor', tokenId ?? actor, actor),
            Request: filter('requestId', requestId),
            Operation: filter('operationId', operationId, operationId?.replace(/^0+/, '')),
          }}
        />
        {Object.keys(data).length > 0 && <Json label="Data" value={data} />}
      </div>
    </Dialog>
  );
}
