import { Crosshair, Package, Trash2, Upload } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { Link } from 'wouter';
import { api, useApiList } from '#console/api/index.ts';
import {
  Badge,
  Button,
  type Column,
  Empty,
  Field,
  formatBytes,
  FormDialog,
  Input,
  LinkButton,
  Loaded,
  Menu,
  Page,
  plural,
  Table,
  Time,
} from '#console/ui/index.ts';
import { UploadDialog } from './upload-dialog.tsx';
import { useVersions, type Version } from './versions.ts';

const needs = 'hosts:write fleet';

function Files({ files }: Pick<Version, 'files'>): ReactNode {
  return files.map(({ platform, size, digest }) => (
    <div key={platform} className="release-file">
      <span>{platform}</span>
      <span className="muted">{formatBytes(size)}</span>
      <code className="muted" title={`SHA-256 ${digest}`}>
        {digest.slice(0, 12)}
      </code>
    </div>
  ));
}

function Actions({ version, isTarget }: Version): ReactNode {
  const [asked, setAsked] = useState<'target' | 'remove'>();
  const onClose = (): void => setAsked(undefined);
  return (
    <div className="row row-actions">
      <LinkButton
        small
        needs="hosts:operate"
        href={`/rollouts/new?${new URLSearchParams({ release: version })}`}
      >
        Roll out
      </LinkButton>
      <Menu
        small
        label={`More for ${version}`}
        items={[
          {
            label: isTarget ? "Make it every host's target" : 'Make it the target',
            icon: Crosshair,
            needs,
            onSelect: () => setAsked('target'),
          },
          {
            label: 'Remove',
            icon: Trash2,
            danger: true,
            needs,
            onSelect: () => setAsked('remove'),
          },
        ]}
      />
      {asked === 'target' && (
        <FormDialog
          title={`Make ${version} the target of every host?`}
          submit="Make it the target"
          onSubmit={() => api('PUT /v1/target-release', { body: { version } })}
          onClose={onClose}
        >
          <p>
            Plans and first installs will choose {version}, also for hosts to which a rollout gave a
            target of their own. No host changes now, and those that have another release show as
            drifted.
          </p>
        </FormDialog>
      )}
      {asked === 'remove' && (
        <FormDialog
          title={`Remove ${version}?`}
          submit="Remove release"
          danger
          onSubmit={() => api('DELETE /v1/releases/{version}', { params: { version } })}
          onClose={onClose}
        >
          <p>
            Drover deletes its files for every platform, and cannot deploy it until you upload it
            again. A target, and a release that a host has or that is on its way to one, cannot be
            removed.
          </p>
        </FormDialog>
      )}
    </div>
  );
}

function BundledDialog({ onClose }: { onClose: () => void }): ReactNode {
  return (
    <FormDialog
      title="Add the bundled hub"
      submit="Add release"
      onSubmit={({ version }) =>
        api('POST /v1/releases/bundled', { body: { version: version?.trim() || undefined } })
      }
      onClose={onClose}
    >
      <p>Drover's own hub runs shell commands and coding agents. It needs only Node on the host.</p>
      <Field label="Version" hint="Default: Drover's own">
        <Input name="version" />
      </Field>
    </FormDialog>
  );
}

export function ReleasesPage(): ReactNode {
  const versions = useVersions();
  const hosts = useApiList('GET /v1/hosts', 'hosts', {}, { on: ['host', 'operation'] }).data;
  const [adding, setAdding] = useState<'file' | 'bundled'>();
  const onClose = (): void => setAdding(undefined);
  const columns: Column<Version>[] = [
    {
      header: 'Version',
      cell: ({ version, isTarget }) => (
        <span className="row">
          <strong>{version}</strong>
          {isTarget && <Badge tone="accent">Target</Badge>}
        </span>
      ),
    },
    { header: 'Family', width: '10%', secondary: true, cell: ({ family }) => family },
    {
      header: 'Files',
      width: '32%',
      secondary: true,
      cell: ({ files }) => <Files files={files} />,
    },
    {
      header: 'Reported by',
      width: '104px',
      cell: ({ version }) => {
        const count = hosts?.filter((host) => !host.removed && host.hubVersion === version).length;
        if (!count) return <span className="muted">–</span>;
        return (
          <Link href={`/?${new URLSearchParams({ q: `release:${version}` })}`}>
            {plural(count, 'host')}
          </Link>
        );
      },
    },
    { header: 'Added', width: '11%', secondary: true, cell: (row) => <Time at={row.createdAt} /> },
    { header: 'Actions', width: '124px', unnamed: true, cell: (row) => <Actions {...row} /> },
  ];
  return (
    <Page
      title="Releases"
      description="The hubs that Drover can install. Plans choose the target, unless a rollout gave the host its own."
      actions={
        <>
          <Button needs={needs} onClick={() => setAdding('bundled')}>
            Add the bundled hub
          </Button>
          <Button variant="primary" icon={Upload} needs={needs} onClick={() => setAdding('file')}>
            Upload
          </Button>
        </>
      }
    >
      <Loaded query={versions}>
        {(rows) => (
          <Table
            label="Releases"
            columns={columns}
            rows={rows}
            rowKey={({ version }) => version}
            empty={
              <Empty icon={Package} title="No releases">
                Upload a hub's executable, or add the one that comes with Drover.
              </Empty>
            }
          />
        )}
      </Loaded>
      {adding === 'file' && <UploadDialog onClose={onClose} />}
      {adding === 'bundled' && <BundledDialog onClose={onClose} />}
    </Page>
  );
}
