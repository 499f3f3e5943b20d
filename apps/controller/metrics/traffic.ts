import { Histogram } from 'prom-client';

/** Counts what passes through this replica. Frames use plain numbers, since a labelled counter would be too slow. */
export class Traffic {
  clients = 0;
  framesReceived = 0;
  framesSent = 0;
  readonly relaySeconds = new Histogram({
    name: 'drover_relay_duration_seconds',
    help: "How long a relayed call took, with the host's share",
    labelNames: ['lane'],
    buckets: [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60],
    registers: [],
  });
}
