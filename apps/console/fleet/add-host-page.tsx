import { type ReactNode, useState } from 'react';
import { useApi } from '#console/api/index.ts';
import { Page, Steps } from '#console/ui/index.ts';
import { AttachStep } from './attach-step.tsx';
import { FingerprintStep } from './fingerprint-step.tsx';
import { type Machine, MachineStep } from './machine-step.tsx';

const STEPS = ['Authorise the key', 'Confirm the fingerprint', 'Attach'];

export function AddHostPage(): ReactNode {
  const [at, setAt] = useState(0);
  const [machine, setMachine] = useState<Machine>();
  const others = useApi('GET /v1/hosts', { query: { limit: 2 } }, { on: ['host'] }).data?.hosts;
  const isFirst = others?.every(({ name }) => at === 2 && name === machine?.name);
  return (
    <Page
      title={isFirst ? 'Add your first host' : 'Add a host'}
      parent={isFirst ? undefined : { href: '/', label: 'Fleet' }}
      description="A host is an account on a Linux or macOS machine that Drover can reach over SSH."
    >
      <div className="narrow stack">
        <Steps
          steps={STEPS.map((name, index) => ({
            name,
            state: index < at ? 'done' : index === at ? 'current' : 'ahead',
          }))}
        />
        {/* Hidden, so that going back finds the form as it was left. */}
        <div hidden={at > 0}>
          <MachineStep
            onReached={(reached) => {
              setMachine(reached);
              setAt(1);
            }}
          />
        </div>
        {machine && at === 1 && (
          <FingerprintStep machine={machine} onBack={() => setAt(0)} onAdded={() => setAt(2)} />
        )}
        {machine && at === 2 && <AttachStep name={machine.name} />}
      </div>
    </Page>
  );
}
