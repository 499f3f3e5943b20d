import { Ban, Plus, RefreshCw, ScrollText, Undo2 } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { navigate } from 'wouter/use-browser-location';
import type { TokenView } from '#api/tokens';
import { api, useAction, useApiList, useCaller } from '#console/api/index.ts';
import {
  Badge,
  Button,
  type Column,
  Empty,
  Loaded,
  Menu,
  Page,
  SearchInput,
  Segmented,
  Table,
  Time,
  Toolbar,
  useUrlState,
} from '#console/ui/index.ts';
import { type Issued, SecretDialog } from './secret-dialog.tsx';
import { CreateToken, RevokeToken, RotateToken } from './token-dialogs.tsx';

type Asked = { to: 'create' } | { to: 'rotate' | 'revoke'; token: TokenView };

const SHOWN = [
  { value: 'active', label: 'Active' },
  { value: 'all', label: 'All' },
];

const STATES = { revoked: 'Revoked', expired: 'Expired', suspended: 'Suspended' };

function hasEnded({ state }: TokenView): boolean {
  return state === 'revoked' || state === 'expired';
}

function timeOrNever(at: string | undefined): ReactNode {
  return at ? <Time at={at} /> : <span className="muted">Never</span>;
}

function columnsFor(
  callerId: string | undefined,
  ask: (asked: Asked) => void,
  reinstate: (id: string) => void,
): Column<TokenView>[] {
  return [
    {
      header: 'Name',
      cell: ({ id, name, state }) => (
        <span className="row">
          <strong>{name}</strong>
          {id === callerId && <Badge tone="accent">You</Badge>}
          {state !== 'active' && (
            <Badge tone={state === 'suspended' ? 'warning' : 'danger'}>{STATES[state]}</Badge>
          )}
        </span>
      ),
    },
    {
      header: 'Scopes',
      cell: ({ scopes }) => (
        <span className="labels">
          {scopes.map((scope) => (
            <Badge key={scope}>{scope}</Badge>
          ))}
        </span>
      ),
    },
    {
      header: 'Hosts',
      secondary: true,
      width: '16%',
      cell: ({ selector }) =>
        selector ? <code>{selector}</code> : <span className="muted">All</span>,
    },
    {
      header: 'Last used',
      secondary: true,
      width: '110px',
      cell: ({ lastUsedAt }) => timeOrNever(lastUsedAt),
    },
    {
      header: 'Expires',
      secondary: true,
      width: '110px',
      cell: ({ expiresAt, revokedAt }) => timeOrNever(revokedAt ?? expiresAt),
    },
    {
      header: 'Actions',
      unnamed: true,
      align: 'right',
      width: '46px',
      cell: (token) => (
        <Menu
          small
          label={`Actions for ${token.name}`}
          items={[
            {
              label: 'Show its events',
              icon: ScrollText,
              needs: 'read',
              onSelect: () => navigate(`/events?actor=${token.id}`),
            },
            token.state === 'suspended' && {
              label: 'Reinstate',
              icon: Undo2,
              needs: 'admin fleet',
              onSelect: () => reinstate(token.id),
            },
            !hasEnded(token) && {
              label: 'Rotate…',
              icon: RefreshCw,
              onSelect: () => ask({ to: 'rotate', token }),
            },
            !hasEnded(token) && {
              label: 'Revoke…',
              icon: Ban,
              danger: true,
              onSelect: () => ask({ to: 'revoke', token }),
            },
          ]}
        />
      ),
    },
  ];
}

export function TokensPage(): ReactNode {
  const [text, setText] = useUrlState('q');
  const [shown, setShown] = useUrlState('show', 'active');
  const [asked, setAsked] = useState<Asked>();
  const [issued, setIssued] = useState<Issued>();
  const tokens = useApiList(
    'GET /v1/tokens',
    'tokens',
    { query: { all: shown === 'all' } },
    { on: ['token'] },
  );
  const reinstate = useAction((id: string) =>
    api('POST /v1/tokens/{id}/reinstate', { params: { id } }),
  );
  const columns = columnsFor(useCaller()?.id, setAsked, reinstate.mutate);
  const close = (): void => setAsked(undefined);
  return (
    <Page
      title="Tokens"
      description="Each has scopes, and may be limited to the hosts that match a selector."
      actions={
        <Button variant="primary" icon={Plus} onClick={() => setAsked({ to: 'create' })}>
          New token
        </Button>
      }
    >
      <Toolbar>
        <SearchInput
          label="Filter tokens"
          value={text}
          onChange={({ target }) => setText(target.value)}
        />
        <Segmented label="Show" value={shown} options={SHOWN} onChange={setShown} />
      </Toolbar>
      <Loaded query={tokens}>
        {(all) => (
          <Table
            label="Tokens"
            columns={columns}
            rows={all.filter(({ name }) => name.toLowerCase().includes(text.trim().toLowerCase()))}
            rowKey={({ id }) => id}
            empty={<Empty title="No token has such a name" />}
          />
        )}
      </Loaded>
      {asked?.to === 'create' && <CreateToken onIssued={setIssued} onClose={close} />}
      {asked?.to === 'rotate' && (
        <RotateToken token={asked.token} onIssued={setIssued} onClose={close} />
      )}
      {asked?.to === 'revoke' && <RevokeToken token={asked.token} onClose={close} />}
      {issued && !asked && <SecretDialog {...issued} onClose={() => setIssued(undefined)} />}
    </Page>
  );
}
