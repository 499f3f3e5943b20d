import type { ReactNode } from 'react';
import { Button, Copyable, Dialog, Field, Notice, Select } from '#console/ui/index.ts';

export interface Issued {
  title: string;
  /** Absent from the answer to a request that had to be sent again. */
  secret: string | undefined;
}

export function SecretDialog({
  title,
  secret,
  onClose,
}: Issued & { onClose: () => void }): ReactNode {
  return (
    <Dialog title={title} onClose={onClose}>
      <div className="stack">
        {secret ? (
          <>
            <p className="muted">Copy it now. Drover does not show it again.</p>
            <Copyable label="the secret" text={secret} />
          </>
        ) : (
          <Notice tone="warning" title="The secret was lost on its way here.">
            Rotate it to get another.
          </Notice>
        )}
        <footer>
          <Button variant="primary" onClick={onClose}>
            Done
          </Button>
        </footer>
      </div>
    </Dialog>
  );
}

interface OverlapProps {
  label: string;
  defaultSec: number;
  allowsNone?: boolean;
}

/** The `overlapSec` field of a rotation. */
export function OverlapField({ label, defaultSec, allowsNone = true }: OverlapProps): ReactNode {
  return (
    <Field label={label}>
      <Select name="overlapSec" defaultValue={defaultSec}>
        {allowsNone && <option value={0}>No time at all</option>}
        <option value={3600}>1 hour</option>
        <option value={86_400}>1 day</option>
        <option value={7 * 86_400}>7 days</option>
      </Select>
    </Field>
  );
}
