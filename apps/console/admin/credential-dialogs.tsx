import { type ReactNode, useId, useState } from 'react';
import { Link } from 'wouter';
import type { HostKeyReport, KeyReport } from '#api/credentials';
import { api } from '#console/api/index.ts';
import { sessionHref } from '#console/sessions/state.tsx';
import {
  Button,
  Checkbox,
  type Column,
  Dialog,
  Empty,
  Field,
  FormDialog,
  Input,
  Notice,
  plural,
  Status,
  Table,
  toast,
  type Tone,
} from '#console/ui/index.ts';

const USUAL_PROVIDERS = ['anthropic', 'google', 'openai', 'openrouter'];
const MAX_LINKED_SESSIONS = 20;

export type Asked =
  | { to: 'set' | 'push'; provider?: string }
  | { to: 'revoke' | 'clear'; provider: string }
  | { to: 'force'; provider: string; host: string };

interface AskedProps {
  asked: Asked;
  onReport: (report: KeyReport) => void;
  onClose: () => void;
}

export function push(provider?: string, host?: string, force?: boolean): Promise<KeyReport> {
  const body = {
    providers: provider ? [provider] : undefined,
    hosts: host ? [host] : undefined,
    force,
  };
  return api('POST /v1/credential-pushes', { body });
}

function SetKey({ asked, onReport, onClose }: AskedProps): ReactNode {
  const listId = useId();
  const [pushes, setPushes] = useState(false);
  const store = async ({
    provider = '',
    value = '',
  }: Record<string, string | undefined>): Promise<void> => {
    const params = { provider: asked.provider ?? provider.trim() };
    const stored = await api('PUT /v1/credentials/{provider}', {
      params,
      body: { value: value.trim() },
    });
    if (stored.warning) toast(stored.warning, 'danger');
    if (pushes) onReport(await push(stored.provider));
  };
  return (
    <FormDialog
      title={asked.provider ? `Replace the ${asked.provider} key` : 'Add a key'}
      submit="Store key"
      done="Stored the key."
      onSubmit={store}
      onClose={onClose}
    >
      {!asked.provider && (
        <Field label="Provider" hint="A key that the vault already holds for it is replaced.">
          <Input required name="provider" list={listId} placeholder="anthropic" />
          <datalist id={listId}>
            {USUAL_PROVIDERS.map((name) => (
              <option key={name} value={name} />
            ))}
          </datalist>
        </Field>
      )}
      <Field label="API key" hint="It is sealed in the vault, and never shown again.">
        <Input required name="value" type="password" autoComplete="new-password" />
      </Field>
      <Checkbox
        label="Push it to every attached host"
        checked={pushes}
        onChange={({ target }) => setPushes(target.checked)}
      />
    </FormDialog>
  );
}

export function CredentialDialog(props: AskedProps): ReactNode {
  const { asked, onReport, onClose } = props;
  if (asked.to === 'revoke') {
    const revoke = (): Promise<void> =>
      api('POST /v1/credentials/{provider}/revoke', { params: asked, body: {} }).then(onReport);
    return (
      <FormDialog
        danger
        title={`Revoke the ${asked.provider} key?`}
        submit="Revoke on hosts"
        onSubmit={revoke}
        onClose={onClose}
      >
        <p>
          Drover clears it on every host that it may have given it to, and on an offline one when
          that returns. The vault keeps its copy, but no push sends it to these hosts until you
          store it again. If it has leaked, revoke it with the provider too.
        </p>
      </FormDialog>
    );
  }
  if (asked.to === 'clear') {
    const clear = (): Promise<unknown> =>
      api('DELETE /v1/credentials/{provider}', { params: asked, query: { report: true } }).then(
        (report) => report.hosts.length > 0 && onReport(report),
      );
    return (
      <FormDialog
        danger
        title={`Delete the ${asked.provider} key?`}
        submit="Delete from vault"
        done="Deleted the key."
        onSubmit={clear}
        onClose={onClose}
      >
        <p>
          It leaves the vault for good. Drover also clears it on every host that it may have given
          it to, and on an offline one when that returns.
        </p>
      </FormDialog>
    );
  }
  if (asked.to === 'force') {
    return (
      <FormDialog
        danger
        title={`Give ${asked.host} the revoked ${asked.provider} key?`}
        submit="Push anyway"
        onSubmit={() => push(asked.provider, asked.host, true).then(onReport)}
        onClose={onClose}
      >
        <p>The key was revoked on this host. Pushing it undoes that.</p>
      </FormDialog>
    );
  }
  if (asked.to === 'set') return <SetKey {...props} />;
  return (
    <FormDialog
      title={asked.provider ? `Push the ${asked.provider} key?` : 'Push every key?'}
      submit="Push"
      onSubmit={() => push(asked.provider).then(onReport)}
      onClose={onClose}
    >
      <p>
        Every attached host that your token reaches gets it, in place of the one that it has. A host
        on which it was revoked is skipped.
      </p>
    </FormDialog>
  );
}

type Result = HostKeyReport['results'][number] & { host: string };

const RESULTS: Record<Result['action'], [string, Tone]> = {
  failed: ['Failed', 'danger'],
  skipped: ['Skipped', 'warning'],
  pending: ['Pending', 'warning'],
  added: ['Added', 'success'],
  updated: ['Updated', 'success'],
  cleared: ['Cleared', 'success'],
};
const WORST_FIRST = Object.keys(RESULTS);

const RESULT_COLUMNS: Column<Result>[] = [
  { header: 'Host', width: '25%', cell: ({ host }) => host },
  { header: 'Provider', width: '25%', cell: ({ instance }) => instance },
  {
    header: 'Result',
    cell: ({ action, reason }) => (
      <>
        <Status tone={RESULTS[action][1]}>{RESULTS[action][0]}</Status>{' '}
        {reason && <small>{reason}</small>}
      </>
    ),
  },
];
const MAX_RESULTS = 100;

export function ReportDialog({
  report,
  onClose,
}: {
  report: KeyReport;
  onClose: () => void;
}): ReactNode {
  const results = report.hosts
    .flatMap(({ host, results: own }) => own.map((result) => ({ ...result, host })))
    .sort((a, b) => WORST_FIRST.indexOf(a.action) - WORST_FIRST.indexOf(b.action));
  const holding = report.hosts.flatMap(({ liveSessions }) => liveSessions);
  return (
    <Dialog wide title="What the hosts did" onClose={onClose}>
      <div className="stack">
        {report.problem && <Notice tone="danger" title={report.problem} />}
        {holding.length > 0 && (
          <Notice
            tone="warning"
            title={`${plural(holding.length, 'session')} may still be using the old key.`}
          >
            <span className="row">
              {holding.slice(0, MAX_LINKED_SESSIONS).map((ref) => (
                <Link key={ref} href={sessionHref(ref)}>
                  {ref}
                </Link>
              ))}
            </span>
          </Notice>
        )}
        <Table
          label="Results"
          columns={RESULT_COLUMNS}
          rows={results.slice(0, MAX_RESULTS)}
          rowKey={({ host, instance }) => `${host} ${instance}`}
          empty={<Empty title="No host was affected" />}
        />
        {results.length > MAX_RESULTS && (
          <small>And {results.length - MAX_RESULTS} more. Problems are listed first.</small>
        )}
        <footer>
          <Button variant="primary" onClick={onClose}>
            Done
          </Button>
        </footer>
      </div>
    </Dialog>
  );
}
