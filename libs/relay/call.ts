import type { Actor } from '#api/actor';
import type { Members } from '#appwire/members';
import type { Parts } from '#appwire/splice';
import type { Subscriptions } from './subscriptions.ts';

/** One client's call. */
export interface Call {
  actor: Actor;
  method: string;
  params: Members;
  /** Its place among its connection's calls. */
  sequence: number;
  /** Absent for a caller that has no socket to be notified on. */
  subscriptions?: Subscriptions;
  /** Whether its socket has been closed because its token ended. */
  isExpelled?(): boolean;
  /** Sends the result at once, ahead of any later notification. */
  reply(result: Parts): void;
}
