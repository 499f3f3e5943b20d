import type { ReactNode } from 'react';

export type Tone = 'neutral' | 'accent' | 'success' | 'warning' | 'danger';

interface Toned {
  tone?: Tone;
  title?: string;
  children: ReactNode;
}

export function Badge({ tone = 'neutral', title, children }: Toned): ReactNode {
  return (
    <span className="badge" data-tone={tone} title={title}>
      {children}
    </span>
  );
}

/** A word with a dot, whose shape differs by tone as its colour does. */
export function Status({ tone = 'neutral', title, children }: Toned): ReactNode {
  return (
    <span className="status" data-tone={tone} title={title}>
      {children}
    </span>
  );
}

interface LabelsProps {
  labels: Readonly<Record<string, string>>;
  /** Makes each a button, which gets its `key=value`. */
  onPick?: (term: string) => void;
}

export function Labels({ labels, onPick }: LabelsProps): ReactNode {
  const Chip = onPick ? 'button' : 'span';
  return (
    <span className="labels">
      {Object.entries(labels).map(([key, value]) => (
        <Chip key={key} className="label" onClick={onPick && (() => onPick(`${key}=${value}`))}>
          <span className="muted">{key}=</span>
          {value}
        </Chip>
      ))}
    </span>
  );
}
