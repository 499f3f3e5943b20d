import { note } from '#cli/terminal/output';
import { Client } from '#client/client';
import { nodeTransport } from './node-transport.ts';
import { ADVICE, findTarget, type Target, tokenRefused } from './target.ts';

/** The API client, with the CLI's error messages and its way of finding a server. */
export class Rest extends Client {
  constructor(readonly target: Target) {
    super({
      ...target,
      advice: ADVICE,
      transport: nodeTransport,
      onDelay: note,
      tokenRefused: (why) => tokenRefused(target, why),
    });
  }

  static async connect(): Promise<Rest> {
    return new Rest(await findTarget());
  }
}
