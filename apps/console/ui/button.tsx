import { LoaderCircle, type LucideIcon } from 'lucide-react';
import type { ComponentProps, ReactNode } from 'react';
import { Link } from 'wouter';
import { whyNotAllowed, type Need, useCaller } from '#console/api/caller.ts';

interface Look {
  variant?: 'default' | 'primary' | 'danger' | 'ghost';
  small?: boolean;
  icon?: LucideIcon;
  /** Without this the button is disabled, and says why. */
  needs?: Need;
}

type ButtonProps = Look & ComponentProps<'button'> & { busy?: boolean };

/** One that has only an icon needs an `aria-label`. */
export function Button(props: ButtonProps): ReactNode {
  const { variant = 'default', small, icon, needs, busy, children, onClick, ...rest } = props;
  const lack = whyNotAllowed(useCaller(), needs);
  const Icon = busy ? LoaderCircle : icon;
  return (
    <button
      type="button"
      className="button"
      data-variant={variant}
      data-small={small || undefined}
      data-square={children === undefined || undefined}
      {...rest}
      title={lack ?? rest.title ?? rest['aria-label']}
      disabled={rest.disabled || lack !== undefined}
      // Disabling a busy button would drop the keyboard's focus.
      aria-disabled={busy || undefined}
      onClick={busy ? (event) => event.preventDefault() : onClick}
    >
      {Icon && <Icon className={busy ? 'spin' : undefined} />}
      {children}
    </button>
  );
}

export function LinkButton(props: Look & { href: string; children: ReactNode }): ReactNode {
  const { href, ...look } = props;
  const { variant = 'default', small, icon: Icon, needs, children } = look;
  if (whyNotAllowed(useCaller(), needs)) return <Button {...look} />;
  return (
    <Link href={href} className="button" data-variant={variant} data-small={small || undefined}>
      {Icon && <Icon />}
      {children}
    </Link>
  );
}
