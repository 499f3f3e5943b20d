import { ImageOff } from 'lucide-react';
import { createContext, type ReactNode, use, useEffect, useState } from 'react';
import { readFile } from '#console/api/client.ts';
import { Dialog } from '#console/ui/index.ts';
import { OutsideLink } from './markdown.tsx';

const SERVED = /^\/s\/[^/\\?#]+\/images\/\w+$|^\/doc\/image\?/;
const MAX_SHOWN = 24;
const LOAD_TIMEOUT_MS = 60_000;
export const IMAGE_TYPES = ['image/png', 'image/jpeg', 'image/gif', 'image/webp'];

/** A share link's secret, which an `<img>` cannot send. */
export const SecretContext = createContext<string | undefined>(undefined);

interface Picture {
  name?: string;
  url?: string;
  mediaType?: string;
  data?: string;
}

/** Undefined while it loads, and null if it cannot be shown. */
function useSource({ url = '', mediaType = '', data }: Picture): string | undefined | null {
  const secret = use(SecretContext);
  const isServed = SERVED.test(url);
  const [fetched, setFetched] = useState<string | null>();
  useEffect(() => {
    if (!secret || !isServed) return undefined;
    const stop = new AbortController();
    const source = readFile(url, {
      bearer: secret,
      signal: stop.signal,
      timeoutMs: LOAD_TIMEOUT_MS,
    })
      .then((file) => URL.createObjectURL(file))
      .catch(() => null);
    void source.then((made) => stop.signal.aborted || setFetched(made));
    return () => {
      stop.abort();
      void source.then((made) => made && URL.revokeObjectURL(made));
    };
  }, [secret, isServed, url]);
  if (isServed) return secret ? fetched : url;
  return data && IMAGE_TYPES.includes(mediaType) ? `data:${mediaType};base64,${data}` : null;
}

function Thumbnail({ picture }: { picture: Picture }): ReactNode {
  const source = useSource(picture);
  const [hasFailed, setHasFailed] = useState(false);
  const [isOpen, setIsOpen] = useState(false);
  const name = picture.name || 'Image';
  if (source === undefined) return <span className="thumbnail" />;
  if (source === null || hasFailed) {
    return (
      <span className="thumbnail muted">
        <ImageOff />
        <OutsideLink href={picture.url}>{name} is not shown</OutsideLink>
      </span>
    );
  }
  return (
    <>
      <button type="button" className="thumbnail" onClick={() => setIsOpen(true)}>
        <img src={source} alt={name} onError={() => setHasFailed(true)} />
      </button>
      {isOpen && (
        <Dialog wide title={name} onClose={() => setIsOpen(false)}>
          <img className="enlarged" src={source} alt={name} />
        </Dialog>
      )}
    </>
  );
}

export function Images({ images }: { images: readonly unknown[] | null | undefined }): ReactNode {
  if (!images?.length) return null;
  return (
    <div className="row thumbnails">
      {images.slice(0, MAX_SHOWN).map((picture, index) => (
        <Thumbnail key={index} picture={picture as Picture} />
      ))}
      {images.length > MAX_SHOWN && <small>and {images.length - MAX_SHOWN} more</small>}
    </div>
  );
}
