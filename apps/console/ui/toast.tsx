import { CircleAlert, CircleCheck, X } from 'lucide-react';
import { type ReactNode, useSyncExternalStore } from 'react';
import { Button } from './button.tsx';

const MAX_SHOWN = 4;
const SHOWN_MS = { success: 4000, danger: 20_000 };

interface Toast {
  id: number;
  text: string;
  tone: keyof typeof SHOWN_MS;
}

let shown: Toast[] = [];
let lastId = 0;
const listeners = new Set<() => void>();

function show(toasts: Toast[]): void {
  shown = toasts;
  for (const listener of listeners) listener();
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

function dismiss(id: number): void {
  show(shown.filter((other) => other.id !== id));
}

export function toast(text: string, tone: Toast['tone'] = 'success'): void {
  const id = ++lastId;
  show([...shown.filter((other) => other.text !== text), { id, text, tone }].slice(-MAX_SHOWN));
  setTimeout(() => dismiss(id), SHOWN_MS[tone]);
}

export function Toasts(): ReactNode {
  return (
    <div className="toasts" aria-live="polite">
      {useSyncExternalStore(subscribe, () => shown).map(({ id, text, tone }) => (
        <div key={id} className="toast" data-tone={tone}>
          {tone === 'success' ? <CircleCheck /> : <CircleAlert />}
          <p>{text}</p>
          <Button small variant="ghost" icon={X} aria-label="Dismiss" onClick={() => dismiss(id)} />
        </div>
      ))}
    </div>
  );
}
