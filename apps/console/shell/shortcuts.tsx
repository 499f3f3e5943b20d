import { type ReactNode, useEffect, useState } from 'react';
import { navigate } from 'wouter/use-browser-location';
import { Dialog } from '#console/ui/index.ts';
import { NAVIGATION } from './pages.ts';

const ENTRIES = Object.values(NAVIGATION).flat();
const LISTED = [
  ['Search this page', '/'],
  ['Next or previous row', 'j k'],
  ...ENTRIES.map(({ label, shortcut }) => [`Go to ${label}`, `g ${shortcut}`]),
] as [string, string][];

function focusRow(step: number): void {
  const rows = [...document.querySelectorAll('main tr[data-link]')];
  const at = rows.findIndex((row) => row.contains(document.activeElement));
  rows[at < 0 ? 0 : at + step]?.querySelector('a')?.focus();
}

/** Listens for the console's keys, and lists them on `?`. */
export function Shortcuts(): ReactNode {
  const [isListed, setIsListed] = useState(false);
  useEffect(() => {
    let previous = '';
    const actions: Record<string, (() => void) | undefined> = {
      '/': () => document.querySelector<HTMLElement>('main input[type=search]')?.focus(),
      '?': () => setIsListed(true),
      j: () => focusRow(1),
      k: () => focusRow(-1),
    };
    const onKeyDown = (event: KeyboardEvent): void => {
      const isTaken = (event.target as Element).closest('input, textarea, select, dialog, .menu');
      if (isTaken || event.ctrlKey || event.metaKey || event.altKey) return;
      const entry = previous === 'g' && ENTRIES.find(({ shortcut }) => shortcut === event.key);
      const action = entry ? () => navigate(entry.href) : actions[event.key];
      previous = event.key;
      if (!action) return;
      event.preventDefault();
      action();
    };
    addEventListener('keydown', onKeyDown);
    return () => removeEventListener('keydown', onKeyDown);
  }, []);

  if (!isListed) return null;
  return (
    <Dialog title="Keyboard shortcuts" onClose={() => setIsListed(false)}>
      <dl className="shortcuts">
        {LISTED.map(([what, keys]) => (
          <div key={what}>
            <dt>{what}</dt>
            <dd className="row">
              {keys.split(' ').map((key) => (
                <kbd key={key}>{key}</kbd>
              ))}
            </dd>
          </div>
        ))}
      </dl>
    </Dialog>
  );
}
