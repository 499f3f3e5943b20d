import { Copy } from 'lucide-react';
import type { ReactNode } from 'react';
import { Button } from './button.tsx';
import { toast } from './toast.tsx';

async function copy(text: string): Promise<void> {
  try {
    await navigator.clipboard.writeText(text);
    toast('Copied.');
  } catch {
    toast('The browser does not let this page copy. Select the text and copy it.', 'danger');
  }
}

/** A key, secret or command, with a button that copies it. `label` says what it is. */
export function Copyable({ text, label }: { text: string; label: string }): ReactNode {
  return (
    <div className="copyable">
      <code>{text}</code>
      <Button
        small
        variant="ghost"
        icon={Copy}
        aria-label={`Copy ${label}`}
        onClick={() => void copy(text)}
      />
    </div>
  );
}
