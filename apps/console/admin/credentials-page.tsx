import { Ban, CircleCheck, KeyRound, Pencil, Plus, Trash2, Undo2, Upload } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { Link } from 'wouter';
import type { CredentialStatus, CredentialView, KeyReport } from '#api/credentials';
import { api, useAction, useApiList } from '#console/api/index.ts';
import {
  Badge,
  Button,
  type Column,
  Empty,
  Loaded,
  Menu,
  Page,
  plural,
  Section,
  Segmented,
  Status,
  Table,
  Time,
  type Tone,
  useUrlState,
} from '#console/ui/index.ts';
import { type Asked, CredentialDialog, push, ReportDialog } from './credential-dialogs.tsx';

type Copy = CredentialStatus['statuses'][number];

const WRITE = 'credentials:write';
const VAULT = 'credentials:write fleet';
const LIVE = { on: ['credential', 'host'] };
const STATES: Record<Copy['state'], [string, Tone]> = {
  current: ['Current', 'success'],
  outdated: ['Outdated', 'warning'],
  missing: ['Missing', 'warning'],
  skipped: ['Skipped', 'neutral'],
  failed: ['Failed', 'danger'],
  revoking: ['Revoking', 'accent'],
  revoked: ['Revoked', 'neutral'],
};
const SHOWN = [
  { value: 'drift', label: 'Drifted' },
  { value: 'all', label: 'All' },
];

function Coverage({ copies }: { copies: Copy[] }): ReactNode {
  if (copies.length === 0) return <span className="muted">–</span>;
  const current = copies.filter(({ state }) => state === 'current').length;
  return (
    <Status tone={copies.some(({ drift }) => drift) ? 'warning' : 'success'}>
      {current} of {plural(copies.length, 'host')}
    </Status>
  );
}

function keyColumns(
  copies: Copy[],
  ask: (asked: Asked) => void,
  reinstate: (provider: string) => void,
): Column<CredentialView>[] {
  return [
    {
      header: 'Provider',
      cell: ({ provider, suspended }) => (
        <span className="row">
          <strong>{provider}</strong>
          {suspended && <Badge tone="warning">Suspended</Badge>}
        </span>
      ),
    },
    {
      header: 'Current on',
      cell: ({ provider }) => <Coverage copies={copies.filter((it) => it.provider === provider)} />,
    },
    { header: 'Stored', secondary: true, cell: ({ updatedAt }) => <Time at={updatedAt} /> },
    {
      header: 'Actions',
      unnamed: true,
      align: 'right',
      width: '76px',
      cell: ({ provider, suspended }) => (
        <Menu
          small
          label={`Actions for ${provider}`}
          items={[
            suspended === true && {
              label: 'Reinstate',
              icon: Undo2,
              needs: 'admin fleet',
              onSelect: () => reinstate(provider),
            },
            {
              label: 'Push to hosts…',
              icon: Upload,
              needs: WRITE,
              onSelect: () => ask({ to: 'push', provider }),
            },
            {
              label: 'Replace…',
              icon: Pencil,
              needs: VAULT,
              onSelect: () => ask({ to: 'set', provider }),
            },
            {
              label: 'Revoke on hosts…',
              icon: Ban,
              danger: true,
              needs: WRITE,
              onSelect: () => ask({ to: 'revoke', provider }),
            },
            {
              label: 'Delete from vault…',
              icon: Trash2,
              danger: true,
              needs: VAULT,
              onSelect: () => ask({ to: 'clear', provider }),
            },
          ]}
        />
      ),
    },
  ];
}

function PushOne({
  copy,
  onReport,
}: {
  copy: Copy;
  onReport: (report: KeyReport) => void;
}): ReactNode {
  const action = useAction(() => push(copy.provider, copy.host).then(onReport));
  return (
    <Button small needs={WRITE} busy={action.isPending} onClick={() => action.mutate()}>
      Push
    </Button>
  );
}

function copyColumns(
  keys: CredentialView[],
  onReport: (report: KeyReport) => void,
  ask: (asked: Asked) => void,
): Column<Copy>[] {
  return [
    {
      header: 'Host',
      cell: ({ host }) => <Link href={`/hosts/${encodeURIComponent(host)}`}>{host}</Link>,
    },
    { header: 'Provider', cell: ({ provider }) => provider },
    {
      header: 'State',
      cell: ({ state, reason }) => (
        <>
          <Status tone={STATES[state][1]}>{STATES[state][0]}</Status>
          {reason && (
            <div>
              <small>{reason}</small>
            </div>
          )}
        </>
      ),
    },
    {
      header: 'Actions',
      unnamed: true,
      align: 'right',
      width: '76px',
      cell: (copy) => {
        const { provider, host, state, drift } = copy;
        if (state === 'revoking' || !keys.some((key) => key.provider === provider)) return null;
        if (state !== 'revoked') return drift && <PushOne copy={copy} onReport={onReport} />;
        return (
          <Button small needs={WRITE} onClick={() => ask({ to: 'force', provider, host })}>
            Push…
          </Button>
        );
      },
    },
  ];
}

export function CredentialsPage(): ReactNode {
  const keys = useApiList('GET /v1/credentials', 'credentials', {}, LIVE);
  const copies = useApiList('GET /v1/credential-status', 'statuses', {}, LIVE);
  const [shown, setShown] = useUrlState('show', 'drift');
  const [asked, setAsked] = useState<Asked>();
  const [report, setReport] = useState<KeyReport>();
  const reinstate = useAction((provider: string) =>
    api('POST /v1/credentials/{provider}/reinstate', { params: { provider } }),
  );
  const add = (
    <Button variant="primary" icon={Plus} needs={VAULT} onClick={() => setAsked({ to: 'set' })}>
      Add key
    </Button>
  );
  return (
    <Page
      title="Credentials"
      description="Providers' API keys, sealed in the vault and pushed to hosts when you ask."
      actions={
        <>
          <Button
            icon={Upload}
            needs={WRITE}
            disabled={!keys.data?.length}
            onClick={() => setAsked({ to: 'push' })}
          >
            Push all
          </Button>
          {add}
        </>
      }
    >
      <Loaded query={keys}>
        {(rows) => (
          <Table
            label="Keys"
            columns={keyColumns(copies.data ?? [], setAsked, reinstate.mutate)}
            rows={rows}
            rowKey={({ provider }) => provider}
            empty={
              <Empty icon={KeyRound} title="The vault is empty" action={add}>
                Store a key once, and give it to every host from here.
              </Empty>
            }
          />
        )}
      </Loaded>
      {copies.data?.length !== 0 && (
        <Section
          title="On hosts"
          description="By Drover's record of its pushes. It does not see a key that was changed on a host."
          actions={<Segmented label="Show" value={shown} options={SHOWN} onChange={setShown} />}
        >
          <Loaded query={copies}>
            {(rows) => (
              <Table
                label="Keys on hosts"
                columns={copyColumns(keys.data ?? [], setReport, setAsked)}
                rows={rows.filter(({ drift }) => drift || shown === 'all')}
                rowKey={({ host, provider }) => `${host} ${provider}`}
                empty={<Empty icon={CircleCheck} title="No host has drifted" />}
              />
            )}
          </Loaded>
        </Section>
      )}
      {asked && (
        <CredentialDialog asked={asked} onReport={setReport} onClose={() => setAsked(undefined)} />
      )}
      {report && !asked && <ReportDialog report={report} onClose={() => setReport(undefined)} />}
    </Page>
  );
}
