import { type ReactNode, useState } from 'react';
import type { ShareView } from '#api/shares';
import { api, useAction, useApiList } from '#console/api/index.ts';
import {
  Badge,
  Button,
  type Column,
  Copyable,
  Dialog,
  ErrorNotice,
  Field,
  Input,
  Loaded,
  Select,
  Table,
  Time,
} from '#console/ui/index.ts';

const HOUR_SEC = 3600;
const LIFETIMES = { '1 hour': 1, '1 day': 24, '7 days': 7 * 24, '30 days': 30 * 24 };

function Revoke({ id }: ShareView): ReactNode {
  const revoke = useAction(() => api('DELETE /v1/shares/{id}', { params: { id } }));
  return (
    <Button small busy={revoke.isPending} onClick={() => revoke.mutate()}>
      Revoke
    </Button>
  );
}

function Reinstate({ id }: ShareView): ReactNode {
  const reinstate = useAction(() => api('POST /v1/shares/{id}/reinstate', { params: { id } }));
  return (
    <Button small needs="admin fleet" busy={reinstate.isPending} onClick={() => reinstate.mutate()}>
      Reinstate
    </Button>
  );
}

const COLUMNS: Column<ShareView>[] = [
  {
    header: 'Link',
    cell: ({ name, state }) => (
      <span className="row">
        {name ?? <span className="muted">Unnamed</span>}
        {state === 'suspended' && <Badge tone="warning">Suspended</Badge>}
      </span>
    ),
  },
  { header: 'Last used', secondary: true, cell: ({ lastUsedAt }) => <Time at={lastUsedAt} /> },
  { header: 'Expires', cell: ({ expiresAt }) => <Time at={expiresAt} /> },
  {
    header: 'Actions',
    unnamed: true,
    align: 'right',
    width: '90px',
    cell: (link) => (
      <span className="row">
        {link.state === 'suspended' && <Reinstate {...link} />}
        <Revoke {...link} />
      </span>
    ),
  },
];

export function ShareDialog({
  sessionRef: ref,
  onClose,
}: {
  sessionRef: string;
  onClose: () => void;
}): ReactNode {
  const links = useApiList('GET /v1/shares', 'shares', { query: { ref } }, { on: ['share'] });
  const [name, setName] = useState('');
  const [hours, setHours] = useState(LIFETIMES['7 days']);
  const body = { name: name.trim() || undefined, expiresInSec: hours * HOUR_SEC };
  const create = useAction(() => api('POST /v1/sessions/{ref}/shares', { params: { ref }, body }), {
    showsError: true,
  });
  const made = links.data?.some(({ id }) => id === create.data?.id) ? create.data : undefined;
  return (
    <Dialog wide title="Share this session" onClose={onClose}>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          create.mutate();
        }}
      >
        <p className="muted">
          Anyone with the link can read the whole session, live, with any secret that it shows. They
          cannot change it.
        </p>
        <div className="columns">
          <Field label="For whom">
            <Input
              name="name"
              placeholder="Optional"
              value={name}
              onChange={({ target }) => setName(target.value)}
            />
          </Field>
          <Field label="Expires in">
            <Select value={hours} onChange={({ target }) => setHours(Number(target.value))}>
              {Object.entries(LIFETIMES).map(([label, value]) => (
                <option key={value} value={value}>
                  {label}
                </option>
              ))}
            </Select>
          </Field>
        </div>
        <footer>
          <Button type="submit" variant="primary" busy={create.isPending}>
            Create link
          </Button>
        </footer>
        <ErrorNotice error={create.error} />
        {made && (
          <div className="field" role="status">
            <strong>
              {made.url
                ? 'Copy the link now. It is shown once.'
                : 'The link was lost on its way here. Revoke it and create another.'}
            </strong>
            {made.url && <Copyable label="the link" text={made.url} />}
          </div>
        )}
        <Loaded query={links}>
          {(rows) =>
            rows.length > 0 && (
              <Table label="Links" columns={COLUMNS} rows={rows} rowKey={({ id }) => id} />
            )
          }
        </Loaded>
      </form>
    </Dialog>
  );
}
