import type { ReactNode } from 'react';
import type { RolloutSpec } from '#api/rollouts';
import { VersionOptions } from '#console/releases/version-options.tsx';
import { useVersions } from '#console/releases/versions.ts';
import { Checkbox, Field, type Fields, Input, Loaded, Select } from '#console/ui/index.ts';

/** Cannot collide with a version, which has no parentheses. */
const RESTART = '(restart)';

function numberOf(text: string | undefined): number | undefined {
  return text === undefined ? undefined : Number(text);
}

export function specOf(fields: Fields): RolloutSpec {
  const { release, selector, batch, check, checkHarness } = fields;
  return {
    ...(release === RESTART ? { restart: true } : { release }),
    selector,
    batch: batch?.trim(),
    canary: numberOf(fields.canary),
    maxFailures: numberOf(fields.maxFailures),
    soakSec: numberOf(fields.soakSec),
    check,
    checkHarness,
    drain: fields.drain ? true : undefined,
    replace: fields.replace ? true : undefined,
  };
}

/** The fields of a form that `specOf` reads. */
export function SpecFields({ release }: { release?: string }): ReactNode {
  const versions = useVersions();
  return (
    <>
      <div className="columns">
        <Loaded query={versions}>
          {(all) => (
            <Field label="Release">
              <Select name="release" defaultValue={release}>
                <VersionOptions versions={all} />
                <option value={RESTART}>None: only restart the hubs</option>
              </Select>
            </Field>
          )}
        </Loaded>
        <Field label="Hosts" hint="By their labels. Empty means every host.">
          <Input name="selector" placeholder="env=prod, team=ml" />
        </Field>
      </div>
      <div className="columns columns-short">
        <Field label="Canaries" hint="Hosts that go first">
          <Input name="canary" type="number" min={0} placeholder="1" />
        </Field>
        <Field label="Batch" hint="As 5 or 10%">
          <Input name="batch" placeholder="25%" />
        </Field>
        <Field label="Failures allowed" hint="Never of a canary">
          <Input name="maxFailures" type="number" min={0} placeholder="0" />
        </Field>
        <Field label="Soak" hint="Seconds, on a canary">
          <Input name="soakSec" type="number" min={0} placeholder="0" />
        </Field>
      </div>
      <details>
        <summary>More options</summary>
        <div className="stack">
          <div className="columns">
            <Field label="Check" hint="A turn that must succeed on each canary">
              <Input name="check" placeholder="make smoke" />
            </Field>
            <Field label="Its harness" hint="Default: the hub's own">
              <Input name="checkHarness" />
            </Field>
          </div>
          <Checkbox
            name="drain"
            label="Drain first"
            hint="Cordons each host, and waits for its running turns."
          />
          <Checkbox
            name="replace"
            label="Replace another kind of hub"
            hint="Allows another family, or a protocol that Drover cannot relay."
          />
        </div>
      </details>
    </>
  );
}
