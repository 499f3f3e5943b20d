import { type ReactNode, useState } from 'react';
import { DroverError } from '#api/error';
import type { ATTESTATION_STATEMENT, RemnantView } from '#api/hosts';
import { api, useAction, useApiList } from '#console/api/index.ts';
import { Button, Checkbox, Field, FormDialog, Input, Notice, Prose } from '#console/ui/index.ts';

const statement: typeof ATTESTATION_STATEMENT = 'teardown-verified-absent';

async function retry(id: string): Promise<void> {
  const { remnant } = await api('POST /v1/remnants/{id}/retry', { params: { id } });
  if (remnant.state === 'open')
    throw new DroverError('remnant_open', 'The remnant is still open.', remnant.reason);
}

function AttestDialog({
  remnant,
  onClose,
}: {
  remnant: RemnantView;
  onClose: () => void;
}): ReactNode {
  return (
    <FormDialog
      title="Clear the remnant on your word?"
      submit="Attest"
      danger
      onSubmit={({ operator = '' }) =>
        api('POST /v1/remnants/{id}/recover', {
          params: { id: remnant.id },
          body: { operator, statement, observedAt: new Date().toISOString() },
        })
      }
      onClose={onClose}
    >
      <p>
        Drover stops retrying{!remnant.formerAddress && `, and frees the name ${remnant.host}`}.
        Whatever is left stays as it is. The event log records who attested.
      </p>
      <Field label="Who checked">
        <Input name="operator" required />
      </Field>
      <Checkbox required label="I have checked, and nothing of the old entry is left" />
    </FormDialog>
  );
}

function useRemnants(): RemnantView[] {
  return useApiList('GET /v1/remnants', 'remnants', {}, { on: ['remnant'] }).data ?? [];
}

function titleOf(remnant: RemnantView | undefined): string {
  if (remnant?.formerAddress)
    return `Drover's keys may still be on ${remnant.formerAddress}, where this host pointed before.`;
  return `The last ${remnant?.seam === 'remove-host' ? 'removal' : 'change'} left a remnant, which holds this name until it clears.`;
}

export function Remnant({ id }: { id: string }): ReactNode {
  const remnant = useRemnants().find((other) => other.id === id);
  const [isAttesting, setIsAttesting] = useState(false);
  const again = useAction(() => retry(id), { done: 'The remnant is cleared.' });
  return (
    <Notice
      tone="danger"
      title={titleOf(remnant)}
      actions={
        <>
          <Button small needs="hosts:write" busy={again.isPending} onClick={() => again.mutate()}>
            Retry
          </Button>
          <Button small needs="hosts:write" onClick={() => setIsAttesting(true)}>
            Attest
          </Button>
        </>
      }
    >
      <Prose text={remnant?.reason} />
      {remnant && isAttesting && (
        <AttestDialog remnant={remnant} onClose={() => setIsAttesting(false)} />
      )}
    </Notice>
  );
}

export function FormerMachines({ name }: { name: string }): ReactNode {
  return useRemnants()
    .filter(({ host, formerAddress }) => host === name && formerAddress)
    .map(({ id }) => <Remnant key={id} id={id} />);
}
