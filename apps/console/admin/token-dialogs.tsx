import { type ReactNode, useState } from 'react';
import { Link } from 'wouter';
import { type Scope, SCOPES } from '#api/actor';
import type { TokenSession, TokenView } from '#api/tokens';
import { whyNotAllowed, signIn } from '#console/api/caller.ts';
import { api, useCaller } from '#console/api/index.ts';
import { sessionHref } from '#console/sessions/state.tsx';
import {
  Checkbox,
  Field,
  FormDialog,
  Input,
  Notice,
  Select,
  STAY_OPEN,
} from '#console/ui/index.ts';
import { type Issued, OverlapField } from './secret-dialog.tsx';

const DAY_SEC = 86_400;
const ALLOWS: Record<Scope, string> = {
  read: 'Lists, status, transcripts and events. The console needs it.',
  'sessions:write': 'Start and drive sessions. This amounts to a shell on each host.',
  'hosts:operate': 'Attach, deploy and restart hosts, and manage webhooks.',
  'hosts:write': 'Add, edit and remove hosts and releases.',
  'credentials:write': 'Store, push and revoke provider keys.',
  admin: 'Everything.',
};

interface Issuing {
  onIssued: (issued: Issued) => void;
  onClose: () => void;
}

export function CreateToken({ onIssued, onClose }: Issuing): ReactNode {
  const caller = useCaller();
  const [scopes, setScopes] = useState<Scope[]>(whyNotAllowed(caller, 'read') ? [] : ['read']);
  const create = async ({
    name = '',
    selector = '',
    days,
  }: Record<string, string | undefined>): Promise<void> => {
    const body = {
      name: name.trim(),
      scopes,
      selector: selector.trim() || undefined,
      expiresInSec: days ? Number(days) * DAY_SEC : undefined,
    };
    const { token } = await api('POST /v1/tokens', { body });
    onIssued({ title: `The token ${body.name}`, secret: token });
  };
  return (
    <FormDialog
      title="New token"
      submit="Create token"
      disabled={scopes.length === 0}
      onSubmit={create}
      onClose={onClose}
    >
      <Field label="Name">
        <Input required name="name" maxLength={128} placeholder="ci" />
      </Field>
      <div className="field" role="group" aria-label="Scopes">
        <strong aria-hidden>Scopes</strong>
        {SCOPES.map((scope) => (
          <Checkbox
            key={scope}
            label={scope}
            hint={ALLOWS[scope]}
            disabled={whyNotAllowed(caller, scope) !== undefined}
            checked={scopes.includes(scope)}
            onChange={({ target }) =>
              setScopes(
                SCOPES.filter((it) => (it === scope ? target.checked : scopes.includes(it))),
              )
            }
          />
        ))}
      </div>
      <div className="columns">
        <Field label="Selector" hint="Only hosts with these labels.">
          <Input name="selector" placeholder="env=dev" />
        </Field>
        <Field label="Expires" hint="It also ends with your token.">
          <Select name="days" defaultValue={caller?.expiresAt ? '' : '90'}>
            {[1, 7, 30, 90, 365].map((days) => (
              <option key={days} value={days}>
                In {days === 1 ? 'a day' : `${days} days`}
              </option>
            ))}
            <option value="">{caller?.expiresAt ? 'When yours does' : 'Never'}</option>
          </Select>
        </Field>
      </div>
    </FormDialog>
  );
}

export function RotateToken({
  token: { id, name },
  onIssued,
  onClose,
}: Issuing & { token: TokenView }): ReactNode {
  const isOwn = useCaller()?.id === id;
  const rotate = async ({ overlapSec }: Record<string, string | undefined>): Promise<void> => {
    const body = { overlapSec: Number(overlapSec) };
    const { token } = await api('POST /v1/tokens/{id}/rotate', { params: { id }, body });
    onIssued({ title: `The new secret of ${name}`, secret: token });
    if (isOwn && token) await signIn(token);
  };
  return (
    <FormDialog title={`Rotate ${name}?`} submit="Rotate token" onSubmit={rotate} onClose={onClose}>
      <p>
        It gets a new secret, and keeps its rights.{isOwn && ' This browser moves to the new one.'}
      </p>
      {/* Without an overlap, this page would be signed out before it had shown the secret. */}
      <OverlapField
        label="The old secret keeps working for"
        defaultSec={3600}
        allowsNone={!isOwn}
      />
    </FormDialog>
  );
}

function LeftRunning({ sessions }: { sessions: TokenSession[] }): ReactNode {
  return (
    <ul aria-label="Its sessions">
      {sessions.map(({ ref, owner, error }) => (
        <li key={ref}>
          <Link href={sessionHref(ref)}>{ref}</Link>{' '}
          <span className="muted">started by {owner.name}</span>
          {error && <p>{error}</p>}
        </li>
      ))}
    </ul>
  );
}

export function RevokeToken({
  token: { id, name },
  onClose,
}: {
  token: TokenView;
  onClose: () => void;
}): ReactNode {
  const isOwn = useCaller()?.id === id;
  const [stops, setStops] = useState(false);
  const [left, setLeft] = useState<TokenSession[]>();
  const revoke = async (stopSessions: boolean): Promise<unknown> => {
    const input = { params: { id }, query: { stopSessions } };
    const { sessions, hasMoreSessions } = await api('DELETE /v1/tokens/{id}', input);
    const running = sessions.filter(({ stopped }) => !stopped);
    if (running.length === 0 && !hasMoreSessions) return undefined;
    setLeft(running);
    return STAY_OPEN;
  };
  if (left) {
    return (
      <FormDialog
        danger
        key="sessions"
        title={`Sessions of ${name} still run`}
        submit="Stop sessions"
        dismiss="Leave them running"
        onSubmit={() => revoke(true)}
        onClose={onClose}
      >
        <LeftRunning sessions={left} />
      </FormDialog>
    );
  }
  return (
    <FormDialog
      danger
      title={`Revoke ${name}?`}
      submit="Revoke token"
      done={`Revoked ${name}.`}
      onSubmit={() => revoke(stops)}
      onClose={onClose}
    >
      <p>
        It stops working at once, and so do the tokens, webhooks and share links that it created.
        Their schedules and its own fire no more. This cannot be undone.
      </p>
      <Checkbox
        label="Also stop the sessions that they started"
        checked={stops}
        onChange={({ target }) => setStops(target.checked)}
      />
      {isOwn && (
        <Notice tone="warning" title="You are signed in with it, and will be signed out." />
      )}
    </FormDialog>
  );
}
