import {
  Activity,
  ArrowUp,
  Ban,
  Check,
  CircleDashed,
  Clock,
  Equal,
  FlaskConical,
  Hourglass,
  type LucideIcon,
  Minus,
  SkipForward,
  Undo2,
  X,
} from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import type { RolloutHostState, RolloutHostView } from '#api/rollouts';
import { hostPath } from '#console/fleet/host-rows.ts';
import { Badge, plural, type Tone } from '#console/ui/index.ts';

/** With more hosts, a cell has room for its symbol only. */
const MAX_NAMED_HOSTS = 80;

/** In the order of the legend and of the progress bar. */
export const HOST_LOOKS: Record<RolloutHostState, { tone: Tone; Icon: LucideIcon }> = {
  done: { tone: 'success', Icon: Check },
  failed: { tone: 'danger', Icon: X },
  reverted: { tone: 'danger', Icon: Undo2 },
  reverting: { tone: 'warning', Icon: Undo2 },
  skipped: { tone: 'warning', Icon: SkipForward },
  soaking: { tone: 'accent', Icon: Activity },
  checking: { tone: 'accent', Icon: FlaskConical },
  updating: { tone: 'accent', Icon: ArrowUp },
  waiting: { tone: 'accent', Icon: Clock },
  draining: { tone: 'accent', Icon: Hourglass },
  pending: { tone: 'neutral', Icon: CircleDashed },
  cancelled: { tone: 'neutral', Icon: Minus },
  current: { tone: 'neutral', Icon: Equal },
  blocked: { tone: 'warning', Icon: Ban },
};

export type GridHost = Pick<RolloutHostView, 'host' | 'batch' | 'state' | 'message'>;

export function HostState({
  state,
  count,
}: {
  state: RolloutHostState;
  count?: number;
}): ReactNode {
  const { tone, Icon } = HOST_LOOKS[state];
  return (
    <Badge tone={tone}>
      <Icon />
      {count?.toLocaleString('en')} {state}
    </Badge>
  );
}

function Cell({ host, state, message }: GridHost): ReactNode {
  const { tone, Icon } = HOST_LOOKS[state];
  const label = `${host}: ${state}`;
  return (
    <Link
      href={hostPath(host)}
      data-tone={tone}
      aria-label={label}
      title={message ? `${label}. ${message}` : label}
    >
      <Icon />
      <span className="truncate">{host}</span>
    </Link>
  );
}

function batchName(batch: number): string {
  if (batch === Infinity) return 'Left alone';
  return batch === 0 ? 'Canary' : `Batch ${batch}`;
}

/** A line for each batch, and a cell for each host. Each state has a symbol as well as a colour. */
export function HostGrid({ hosts }: { hosts: readonly GridHost[] }): ReactNode {
  const batches = Map.groupBy(hosts, ({ batch }) => batch ?? Infinity);
  const states = Map.groupBy(hosts, ({ state }) => state);
  return (
    <div className="host-grid" data-dense={hosts.length > MAX_NAMED_HOSTS || undefined}>
      <header className="row">
        {(Object.keys(HOST_LOOKS) as RolloutHostState[])
          .filter((state) => states.has(state))
          .map((state) => (
            <HostState key={state} state={state} count={states.get(state)?.length} />
          ))}
      </header>
      {[...batches]
        .sort(([a], [b]) => a - b)
        .map(([batch, members]) => (
          <div key={batch} role="group" aria-label={batchName(batch)}>
            <p>
              <strong>{batchName(batch)}</strong> <small>{plural(members.length, 'host')}</small>
            </p>
            <div>
              {members.map((member) => (
                <Cell key={member.host} {...member} />
              ))}
            </div>
          </div>
        ))}
    </div>
  );
}
