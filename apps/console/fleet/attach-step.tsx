import type { ReactNode } from 'react';
import { navigate } from 'wouter/use-browser-location';
import { hasCode } from '#api/error';
import { api, useAction } from '#console/api/index.ts';
import { useVersions } from '#console/releases/versions.ts';
import { Button, ErrorNotice, LinkButton, Notice, Spinner } from '#console/ui/index.ts';
import { hostPath } from './host-rows.ts';

export function AttachStep({ name }: { name: string }): ReactNode {
  const target = useVersions().data?.find(({ isTarget }) => isTarget)?.version;
  const attach = useAction(
    async (withBundled: boolean) => {
      if (withBundled) await api('POST /v1/releases/bundled', { body: {} });
      await api('POST /v1/hosts/{name}/attach', { params: { name } });
    },
    { showsError: true, done: `${name} is attached.` },
  );
  const lacksRelease = hasCode(attach.error, 'no_release') && target === undefined;
  return (
    <div className="card stack">
      <div>
        <h2>{name} is added</h2>
        <p className="muted">
          Attaching connects to a hub that runs there, or starts a stopped one.
          {target && ` If there is none, it installs release ${target}.`}
        </p>
      </div>
      {attach.isPending && <Spinner>Attaching. An install can take a minute.</Spinner>}
      {lacksRelease ? (
        <Notice tone="warning" title={`${name} has no hub, and Drover has no release to install.`}>
          Drover's bundled hub needs only Node on the host. For Evener's, upload it under Releases.
        </Notice>
      ) : (
        <ErrorNotice error={attach.error} />
      )}
      <footer>
        <LinkButton href={hostPath(name)}>Attach later</LinkButton>
        <Button
          autoFocus
          variant="primary"
          needs="hosts:operate"
          busy={attach.isPending}
          onClick={() => attach.mutate(lacksRelease, { onSuccess: () => navigate(hostPath(name)) })}
        >
          {lacksRelease ? 'Install the bundled hub' : 'Attach'}
        </Button>
      </footer>
    </div>
  );
}
