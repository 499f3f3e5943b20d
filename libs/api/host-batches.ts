// One call for many hosts, with a result for each.
import { type Static, type TSchema, Type } from 'typebox';
import { CLOSED, failure } from './common.ts';
import { CordonBody, DrainBody, DrainStatus, UncordonBody } from './cordons.ts';
import type { ErrorRecord } from './error.ts';
import { AttachResult, HostView, MAX_HOSTS } from './hosts.ts';
import { Selector } from './label-schemas.ts';
import { PlanOptions, PlanResult } from './operations.ts';

const choiceFields = {
  selector: Type.Optional(Selector),
  hosts: Type.Optional(Type.Array(Type.String(), { minItems: 1, maxItems: MAX_HOSTS })),
};
const CHOICE = { ...CLOSED, description: 'Takes either a selector or hosts.' };

export const HostChoice = Type.Object(choiceFields, CHOICE);
export type HostChoice = Static<typeof HostChoice>;

export const PlanHostsBody = Type.Object({ ...choiceFields, ...PlanOptions.properties }, CHOICE);
export type PlanHostsBody = Static<typeof PlanHostsBody>;

export const CordonHostsBody = Type.Object({ ...choiceFields, ...CordonBody.properties }, CHOICE);
export type CordonHostsBody = Static<typeof CordonHostsBody>;

export const UncordonHostsBody = Type.Object(
  { ...choiceFields, ...UncordonBody.properties },
  CHOICE,
);
export type UncordonHostsBody = Static<typeof UncordonHostsBody>;

export const DrainHostsBody = Type.Object(
  {
    ...choiceFields,
    ...DrainBody.properties,
    cordonedBefore: Type.Optional(
      Type.Array(Type.String(), {
        maxItems: MAX_HOSTS,
        description:
          'To go on waiting: the hosts that earlier calls cordoned. One that someone has reopened stays open.',
      }),
    ),
  },
  CHOICE,
);
export type DrainHostsBody = Static<typeof DrainHostsBody>;

export interface HostOutcome<Result> {
  host: string;
  result?: Result;
  error?: ErrorRecord;
}

function reportOf<Result extends TSchema>(result: Result) {
  const outcome = {
    host: Type.String(),
    error: failure('In place of result: what the call for this host alone would have answered'),
    result: Type.Optional(result),
  };
  return Type.Object({ results: Type.Array(Type.Object(outcome)) });
}

export const AttachReport = reportOf(AttachResult);
export const HostReport = reportOf(HostView);
export const PlanReport = reportOf(PlanResult);
export const DrainReport = reportOf(DrainStatus);
