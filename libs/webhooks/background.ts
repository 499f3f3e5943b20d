import type { FeatureWork } from '#work/feature';
import type { Webhooks } from './context.ts';
import { pruneWebhooks } from './deliveries.ts';
import { fanOutTimer } from './dispatcher.ts';
import { webhookQueue } from './sender.ts';

export function webhookWork(webhooks: Webhooks): FeatureWork {
  return {
    queues: [webhookQueue(webhooks)],
    timers: [fanOutTimer(webhooks)],
    pruning: [() => pruneWebhooks(webhooks)],
  };
}
