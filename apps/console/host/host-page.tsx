import { useQuery } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { Route, Switch, useParams } from 'wouter';
import { hasCode } from '#api/error';
import type { HostView } from '#api/hosts';
import { api, apiList, useCan } from '#console/api/index.ts';
import { hostPath } from '#console/fleet/host-rows.ts';
import { HostStatus } from '#console/fleet/host-status.tsx';
import { Loaded, Page, Tabs } from '#console/ui/index.ts';
import { Doctor } from './doctor.tsx';
import { History } from './history.tsx';
import { HostActions } from './host-actions.tsx';
import { HostNotices } from './host-notices.tsx';
import { Logs } from './logs.tsx';
import { Overview } from './overview.tsx';

/** A removed host appears only in the list. Its page is still needed, to resolve a remnant. */
async function readHost(name: string, signal: AbortSignal): Promise<HostView> {
  try {
    return await api('GET /v1/hosts/{name}', { params: { name } }, { signal });
  } catch (error) {
    if (!hasCode(error, 'host_not_found')) throw error;
    const hosts = await apiList('GET /v1/hosts', 'hosts', {}, { signal });
    const removed = hosts.find((host) => host.name === name);
    if (!removed) throw error;
    return removed;
  }
}

function Content({ host }: { host: HostView }): ReactNode {
  const { name } = host;
  const mayDial = useCan('hosts:operate') && !host.removed;
  const tabs = ['Overview', ...(mayDial ? ['Doctor', 'Logs'] : []), 'History'].map(
    (label, index) => ({ label, href: hostPath(name, index > 0 ? label.toLowerCase() : '') }),
  );
  return (
    <>
      <HostNotices host={host} />
      <Tabs label="Host" tabs={tabs} />
      <Switch>
        <Route path="/hosts/:name/doctor">
          <Doctor name={name} />
        </Route>
        <Route path="/hosts/:name/logs">
          <Logs name={name} />
        </Route>
        <Route path="/hosts/:name/history">
          <History name={name} />
        </Route>
        <Route>
          <Overview host={host} />
        </Route>
      </Switch>
    </>
  );
}

export function HostPage(): ReactNode {
  const { name = '' } = useParams();
  const query = useQuery({
    queryKey: ['host', name],
    queryFn: ({ signal }) => readHost(name, signal),
    meta: { on: ['host', 'operation', 'remnant'] },
  });
  const { data: host } = query;
  return (
    <Page
      title={name}
      parent={{ href: '/', label: 'Fleet' }}
      status={host && <HostStatus host={host} />}
      actions={host && !host.removed && <HostActions host={host} />}
    >
      <Loaded query={query}>{(loaded) => <Content host={loaded} />}</Loaded>
    </Page>
  );
}
