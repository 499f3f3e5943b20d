import { type ReactNode, useState } from 'react';
import type { ScheduleAction, ScheduleKind } from '#api/schedules';
import { whyNotAllowed } from '#console/api/caller.ts';
import { api, useCaller } from '#console/api/index.ts';
import { SpecFields, specOf } from '#console/rollouts/spec-fields.tsx';
import {
  Checkbox,
  Field,
  type Fields,
  FormDialog,
  Input,
  Notice,
  Segmented,
  Textarea,
  withoutBlanks,
  wordsOf,
} from '#console/ui/index.ts';
import { needOf } from './words.ts';

const HERE = Intl.DateTimeFormat().resolvedOptions().timeZone;
const TIMINGS = [
  { value: 'cron', label: 'Repeat' },
  { value: 'at', label: 'Once' },
] as const;

interface Kind {
  value: ScheduleKind;
  label: string;
  fields: ReactNode;
  actionOf: (fields: Fields) => ScheduleAction;
}

const PROMPT: Kind = {
  value: 'prompt',
  label: 'Run a prompt',
  fields: (
    <>
      <Field label="Prompt" hint="Or a command, for the shell harness">
        <Textarea name="text" required />
      </Field>
      <div className="columns">
        <Field label="Host" hint="A name, or labels such as env=ci">
          <Input name="where" placeholder="The default host" />
        </Field>
        <Field label="Directory">
          <Input name="cwd" />
        </Field>
        <Field label="Harness">
          <Input name="harness" />
        </Field>
      </div>
      <Checkbox
        name="deny"
        label="Deny requests for approval"
        hint="Otherwise the turn waits for a person."
      />
    </>
  ),
  actionOf: ({ text = '', where, cwd, harness, deny }) => ({
    prompt: {
      text,
      [where?.includes('=') ? 'selector' : 'host']: where?.trim(),
      cwd,
      harness,
      nonInteractive: deny !== undefined,
    },
  }),
};

const PUSH: Kind = {
  value: 'push',
  label: 'Push keys',
  fields: (
    <div className="columns">
      <Field label="Providers" hint="Empty means every key.">
        <Input name="providers" />
      </Field>
      <Field label="Hosts" hint="By their labels. Empty means every host.">
        <Input name="selector" placeholder="env=prod" />
      </Field>
    </div>
  ),
  actionOf: ({ providers, selector }) => ({
    push: { providers: providers ? wordsOf(providers) : undefined, selector },
  }),
};

const ROLLOUT: Kind = {
  value: 'rollout',
  label: 'Roll out or restart',
  fields: (
    <>
      <SpecFields />
      <Notice>Each run plans a rollout and starts it. Nobody confirms that plan.</Notice>
    </>
  ),
  actionOf: (fields) => {
    const { release, restart: _restart, replace, ...pace } = specOf(fields);
    return release ? { rollout: { release, replace, ...pace } } : { restart: pace };
  },
};

/** The kinds of action that this token may schedule. */
export function useSchedulable(): Kind[] {
  const caller = useCaller();
  return [PROMPT, ROLLOUT, PUSH].filter(({ value }) => !whyNotAllowed(caller, needOf(value)));
}

export function NewScheduleDialog({ onClose }: { onClose: () => void }): ReactNode {
  const kinds = useSchedulable();
  const [chosen, setChosen] = useState('');
  const [timing, setTiming] = useState<'cron' | 'at'>('cron');
  const kind = kinds.find(({ value }) => value === chosen) ?? kinds[0] ?? PROMPT;
  const create = (typed: Fields): Promise<unknown> => {
    const fields = withoutBlanks(typed);
    const { name, cron, at, timeZone } = fields;
    const body = {
      name: name?.trim(),
      cron,
      at,
      timeZone: timeZone?.trim(),
      action: kind.actionOf(fields),
    };
    return api('POST /v1/schedules', { body });
  };
  return (
    <FormDialog
      wide
      title="New schedule"
      submit="Create schedule"
      onSubmit={create}
      onClose={onClose}
    >
      <Field label="Name" hint="Optional">
        <Input name="name" placeholder="nightly-tests" />
      </Field>
      <div>
        <Segmented label="Action" value={kind.value} options={kinds} onChange={setChosen} />
      </div>
      <div key={kind.value} className="stack">
        {kind.fields}
      </div>
      <div>
        <Segmented label="Timing" value={timing} options={TIMINGS} onChange={setTiming} />
      </div>
      <div className="columns">
        {timing === 'cron' ? (
          <Field key="cron" label="Cron" hint="Minute, hour, day, month and weekday">
            <Input name="cron" required placeholder="30 3 * * mon-fri" />
          </Field>
        ) : (
          <Field key="at" label="Date and time">
            <Input name="at" type="datetime-local" required />
          </Field>
        )}
        <Field label="Time zone">
          <Input name="timeZone" required defaultValue={HERE} />
        </Field>
      </div>
    </FormDialog>
  );
}
