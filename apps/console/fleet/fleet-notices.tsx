import type { ReactNode } from 'react';
import { useApi } from '#console/api/index.ts';
import { describeProgress, describeRollout } from '#console/rollouts/words.ts';
import { LinkButton, Notice } from '#console/ui/index.ts';

const RECENT_ROLLOUTS = 10;

/** Problems that need attention and belong to no single host. */
export function FleetNotices(): ReactNode {
  const query = { limit: RECENT_ROLLOUTS };
  const rollouts = useApi('GET /v1/rollouts', { query }, { on: ['rollout'] }).data?.rollouts ?? [];
  const notices = useApi('GET /v1/notices', {}, { on: ['budget'] }).data?.notices ?? [];
  // A failed rollout is no longer shown once another has followed it.
  const open = rollouts.filter(
    ({ state, finishedAt }, index) => !finishedAt || (state === 'failed' && index === 0),
  );
  return (
    <>
      {open.map((rollout) => (
        <Notice
          key={rollout.id}
          tone={rollout.state === 'running' ? 'accent' : 'warning'}
          actions={
            <LinkButton small href={`/rollouts/${rollout.id}`}>
              View rollout
            </LinkButton>
          }
        >
          <strong>
            {describeRollout(rollout)}: {rollout.state}.
          </strong>{' '}
          {rollout.reason ?? `${describeProgress(rollout)}.`}
        </Notice>
      ))}
      {notices
        .filter(({ kind }) => kind !== 'hostOffline')
        .map(({ id, message }) => (
          <Notice
            key={id}
            tone="warning"
            actions={
              <LinkButton small href="/usage">
                View usage
              </LinkButton>
            }
          >
            {message}
          </Notice>
        ))}
    </>
  );
}
