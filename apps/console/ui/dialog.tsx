import { X } from 'lucide-react';
import { type ReactNode, useEffect, useId, useLayoutEffect, useRef } from 'react';
import { useAction } from '#console/api/queries.ts';
import { Button } from './button.tsx';
import { ErrorNotice } from './states.tsx';

interface DialogProps {
  title: string;
  onClose: () => void;
  wide?: boolean;
  children: ReactNode;
}

/** A modal that is open for as long as it is rendered. Put its buttons in a `<footer>`. */
export function Dialog({ title, onClose, wide, children }: DialogProps): ReactNode {
  const ref = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    dialog?.querySelector<HTMLElement>('input:not([type=checkbox]), select, textarea')?.focus();
    // Closing returns the focus to what opened it.
    return () => dialog?.close();
  }, []);
  return (
    <dialog
      ref={ref}
      className="dialog"
      data-wide={wide || undefined}
      aria-labelledby={titleId}
      onClose={({ target }) => {
        if (target === ref.current) onClose();
      }}
    >
      <header>
        <h2 id={titleId}>{title}</h2>
        <Button small variant="ghost" icon={X} aria-label="Close" onClick={onClose} />
      </header>
      {children}
    </dialog>
  );
}

/** What `onSubmit` returns when there is a further step. */
export const STAY_OPEN = Symbol('stay open');

interface FormDialogProps extends DialogProps {
  /** The button's text: a verb, such as "Remove host". */
  submit: string;
  /** The other button's text, where "Cancel" would be ambiguous. */
  dismiss?: string;
  danger?: boolean;
  disabled?: boolean;
  /** A toast for success. */
  done?: string;
  /** Gets each named field's text. The dialog closes when this succeeds, and shows what it throws. */
  onSubmit: (fields: Record<string, string | undefined>) => Promise<unknown>;
}

/** A form or a confirmation. */
export function FormDialog(props: FormDialogProps): ReactNode {
  const {
    submit,
    dismiss = 'Cancel',
    danger,
    disabled,
    done,
    onSubmit,
    children,
    ...dialog
  } = props;
  const action = useAction(onSubmit, { done, showsError: true });
  const footer = useRef<HTMLElement>(null);
  // In a long form the error, and the buttons under it, would be out of sight.
  useEffect(() => {
    if (action.error) footer.current?.scrollIntoView();
  }, [action.error]);
  return (
    <Dialog {...dialog}>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          const fields = Object.fromEntries(new FormData(event.currentTarget));
          action.mutate(fields as Record<string, string>, {
            onSuccess: (result) => result === STAY_OPEN || dialog.onClose(),
          });
        }}
      >
        {children}
        <ErrorNotice error={action.error} />
        <footer ref={footer}>
          <Button onClick={dialog.onClose}>{dismiss}</Button>
          <Button
            type="submit"
            variant={danger ? 'danger' : 'primary'}
            busy={action.isPending}
            disabled={disabled}
          >
            {submit}
          </Button>
        </footer>
      </form>
    </Dialog>
  );
}
