import { Ellipsis, type LucideIcon } from 'lucide-react';
import { type KeyboardEvent, type ReactNode, useId, useRef } from 'react';
import { whyNotAllowed, type Need, useCaller } from '#console/api/caller.ts';
import { Button } from './button.tsx';

const GAP_PX = 4;

export interface MenuItem {
  label: string;
  icon?: LucideIcon;
  danger?: boolean;
  needs?: Need;
  onSelect: () => void;
}

interface MenuProps {
  label: string;
  small?: boolean;
  /** False stands for an item that does not apply. */
  items: readonly (MenuItem | false)[];
}

function moveFocus(event: KeyboardEvent<HTMLElement>): void {
  const items = [...event.currentTarget.querySelectorAll<HTMLElement>('button:enabled')];
  const at = items.indexOf(document.activeElement as HTMLElement);
  const to = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: -1 }[event.key];
  if (event.key === 'Tab') event.currentTarget.hidePopover();
  if (to === undefined) return;
  event.preventDefault();
  items.at(to % items.length)?.focus();
}

function place(menu: HTMLElement, opener: HTMLElement): void {
  const { top, bottom, right } = opener.getBoundingClientRect();
  const fitsBelow = bottom + GAP_PX + menu.offsetHeight < innerHeight;
  const menuTop = fitsBelow ? bottom + GAP_PX : Math.max(GAP_PX, top - GAP_PX - menu.offsetHeight);
  menu.style.top = `${scrollY + menuTop}px`;
  menu.style.left = `${Math.max(GAP_PX, right - menu.offsetWidth)}px`;
}

/** A "…" button with further actions. */
export function Menu({ label, small, items }: MenuProps): ReactNode {
  const id = useId();
  const caller = useCaller();
  const opener = useRef<HTMLButtonElement>(null);
  return (
    <>
      <Button
        ref={opener}
        icon={Ellipsis}
        small={small}
        variant={small ? 'ghost' : 'default'}
        aria-label={label}
        aria-haspopup="menu"
        popoverTarget={id}
      />
      <div
        id={id}
        className="menu"
        popover="auto"
        role="menu"
        aria-label={label}
        onKeyDown={moveFocus}
        onToggle={({ newState, currentTarget: menu }) => {
          menu.toggleAttribute('data-placed', newState === 'open');
          if (newState !== 'open' || !opener.current) return;
          place(menu, opener.current);
          menu.querySelector<HTMLElement>('button:enabled')?.focus();
        }}
      >
        {items
          .filter((item) => item !== false)
          .map(({ label: text, icon: Icon, danger, needs, onSelect }) => (
            <button
              key={text}
              type="button"
              role="menuitem"
              data-danger={danger || undefined}
              disabled={whyNotAllowed(caller, needs) !== undefined}
              title={whyNotAllowed(caller, needs)}
              onClick={({ currentTarget }) => {
                currentTarget.parentElement?.hidePopover();
                onSelect();
              }}
            >
              {Icon && <Icon />}
              {text}
            </button>
          ))}
      </div>
    </>
  );
}
