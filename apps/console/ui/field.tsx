import { Search } from 'lucide-react';
import { type ComponentProps, createContext, type ReactNode, use, useId } from 'react';

const FieldContext = createContext<{ id?: string; 'aria-describedby'?: string }>({});
const AS_TYPED = { autoComplete: 'off', autoCapitalize: 'off', spellCheck: false };

interface FieldProps {
  label: string;
  hint?: ReactNode;
  /** One Input, Select or Textarea. */
  children: ReactNode;
}

export function Field({ label, hint, children }: FieldProps): ReactNode {
  const id = useId();
  const hintId = hint ? `${id}-hint` : undefined;
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      <FieldContext value={{ id, 'aria-describedby': hintId }}>{children}</FieldContext>
      {hint && <small id={hintId}>{hint}</small>}
    </div>
  );
}

export function Input(props: ComponentProps<'input'>): ReactNode {
  return <input className="input" {...AS_TYPED} {...use(FieldContext)} {...props} />;
}

export function Textarea(props: ComponentProps<'textarea'>): ReactNode {
  return <textarea className="input" rows={3} {...AS_TYPED} {...use(FieldContext)} {...props} />;
}

export function Select(props: ComponentProps<'select'>): ReactNode {
  return <select className="input" {...use(FieldContext)} {...props} />;
}

type Labelled = ComponentProps<'input'> & { label: string };

export function Checkbox({ label, hint, ...props }: Labelled & { hint?: ReactNode }): ReactNode {
  return (
    <label className="checkbox">
      <input type="checkbox" {...props} />
      <span>
        {label}
        {hint && <small>{hint}</small>}
      </span>
    </label>
  );
}

/** The `/` key moves the focus here. */
export function SearchInput({ label, ...props }: Labelled): ReactNode {
  return (
    <div className="search">
      <Search />
      <Input type="search" aria-label={label} placeholder={label} {...props} />
      <kbd aria-hidden>/</kbd>
    </div>
  );
}

interface SegmentedProps<Value> {
  label: string;
  value: Value;
  options: readonly { value: Value; label: ReactNode }[];
  onChange: (value: Value) => void;
}

export function Segmented<Value extends string>(props: SegmentedProps<Value>): ReactNode {
  return (
    <div className="segmented" role="group" aria-label={props.label}>
      {props.options.map(({ value, label }) => (
        <button
          key={value}
          type="button"
          aria-pressed={value === props.value}
          onClick={() => props.onChange(value)}
        >
          {label}
        </button>
      ))}
    </div>
  );
}
