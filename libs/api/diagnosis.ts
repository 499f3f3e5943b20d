import { type Static, Type } from 'typebox';
import { CLOSED } from './common.ts';

export const Check = Type.Object({
  name: Type.String(),
  status: Type.Enum(['ok', 'warning', 'failed']),
  detail: Type.String(),
  fix: Type.Optional(Type.String()),
});
export type Check = Static<typeof Check>;

export const Diagnosis = Type.Object({
  ok: Type.Boolean({ description: 'False if any check failed' }),
  checks: Type.Array(Check),
});
export type Diagnosis = Static<typeof Diagnosis>;

export const LogQuery = Type.Object(
  {
    lines: Type.Optional(
      Type.Integer({ minimum: 0, maximum: 10_000, description: 'Default: 200' }),
    ),
    follow: Type.Optional(Type.Boolean({ description: 'Keep sending new lines, for up to a day' })),
  },
  CLOSED,
);
export type LogQuery = Static<typeof LogQuery>;

export const ServiceInstalled = Type.Object({
  file: Type.String({ description: 'The unit or launchd agent on the host' }),
  warnings: Type.Array(Type.String()),
});
export type ServiceInstalled = Static<typeof ServiceInstalled>;

export function diagnosisOf(checks: Check[]): Diagnosis {
  return { ok: checks.every((check) => check.status !== 'failed'), checks };
}
