import { useMutation } from '@tanstack/react-query';
import { createContext, type ReactNode, use } from 'react';
import { explain } from '#api/error';
import { type StoredOutput, storedOutputOf } from '#appwire/output';
import type { ThreadItem } from '#appwire/threads';
import { saveFile } from '#console/sessions/download.ts';
import { formatBytes, toast } from '#console/ui/index.ts';

export const ReadOutputContext = createContext<
  ((output: StoredOutput) => Promise<Blob>) | undefined
>(undefined);

function Download({ output }: { output: StoredOutput }): ReactNode {
  const readOutput = use(ReadOutputContext);
  const save = useMutation({
    mutationFn: async () => readOutput && saveFile(await readOutput(output), `${output.id}.log`),
    onError: (error) => toast(explain(error), 'danger'),
  });
  return (
    <button
      type="button"
      className="tool-more"
      disabled={save.isPending}
      onClick={() => save.mutate()}
    >
      {save.isPending
        ? 'Downloading…'
        : `Download all output (${formatBytes(output.end - output.start)})`}
    </button>
  );
}

/** Offers the bytes of an output that is too long to show, or is not text. */
export function WholeOutput({ item }: { item: ThreadItem }): ReactNode {
  const output = storedOutputOf(item);
  return output && !output.isExact && <Download output={output} />;
}
