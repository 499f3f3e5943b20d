// One call for many hosts, with a result for each.
import { type Static, Type } from 'typebox';
import { CLOSED, Problem } from './common.ts';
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

const Failure = Type.Object(
  { code: Problem.properties.code, message: Type.String(), next: Type.String() },
  { description: 'In place of result: what the call for this host alone would have answered' },
);

const outcomeFields = { host: Type.String(), error: Type.Optional(Failure) };

export interface HostOutcome<Result> {
  host: string;
  result?: Result;
  error?: Static<typeof Failure>;
}

export const AttachReport = Type.Object({
  results: Type.Array(Type.Object({ ...outcomeFields, result: Type.Optional(AttachResult) })),
});

export const DetachReport = Type.Object({
  results: Type.Array(Type.Object({ ...outcomeFields, result: Type.Optional(HostView) })),
});

export const PlanReport = Type.Object({
  results: Type.Array(Type.Object({ ...outcomeFields, result: Type.Optional(PlanResult) })),
});
