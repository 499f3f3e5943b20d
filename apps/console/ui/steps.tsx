import { Check, LoaderCircle, X } from 'lucide-react';
import type { ReactNode } from 'react';

const LOOKS = {
  done: { tone: 'success', mark: <Check /> },
  running: { tone: 'accent', mark: <LoaderCircle className="spin" /> },
  current: { tone: 'accent', mark: undefined },
  failed: { tone: 'danger', mark: <X /> },
  ahead: { tone: 'neutral', mark: undefined },
};

export interface Step {
  name: string;
  state: keyof typeof LOOKS;
}

export function Steps({ steps }: { steps: readonly Step[] }): ReactNode {
  return (
    <ol className="steps" aria-label="Steps">
      {steps.map(({ name, state }, index) => (
        <li key={name} data-tone={LOOKS[state].tone}>
          <span aria-hidden>{LOOKS[state].mark ?? index + 1}</span>
          {name}
          <span className="sr-only">: {state}</span>
        </li>
      ))}
    </ol>
  );
}
