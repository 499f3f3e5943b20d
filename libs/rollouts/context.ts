import type { InspectContext } from '#deploys/context';
import type { Store } from '#store/store';

/** A rollout looks at hosts, and records what it means to do with them. */
export type RolloutContext = InspectContext & Store;
