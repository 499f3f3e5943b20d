import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { Folder } from 'lucide-react';
import { type KeyboardEvent, type ReactNode, useId, useState } from 'react';
import { listOnHost } from '#console/appwire/calls.ts';
import { Input } from '#console/ui/index.ts';
import { useSettled } from '#console/ui/use-settled.ts';

const MAX_OPTIONS = 50;

/** Offers a host's recent projects, and completes a path there as it is typed. */
export function DirectoryInput({
  host,
  placeholder,
}: {
  host: string;
  placeholder: string;
}): ReactNode {
  const id = useId();
  const [text, setText] = useState('');
  const [isOpen, setIsOpen] = useState(false);
  const [active, setActive] = useState<string>();
  const prefix = useSettled(text);
  const { data = [] } = useQuery({
    queryKey: ['directories', host, prefix],
    queryFn: ({ signal }) =>
      prefix
        ? listOnHost<string>(host, 'evener/paths/complete', { prefix, limit: MAX_OPTIONS }, signal)
        : listOnHost<string>(host, 'evener/projects/recent', {}, signal),
    enabled: isOpen,
    placeholderData: keepPreviousData,
    refetchInterval: false,
    meta: { on: [] },
  });
  const options = isOpen ? data.slice(0, MAX_OPTIONS).map(String) : [];
  const at = options.indexOf(active ?? '');
  const type = (value: string): void => {
    setText(value);
    setActive(undefined);
    setIsOpen(true);
  };
  const pick = (path: string): void => type(path.replace(/\/?$/, '/'));
  const onKeyDown = (event: KeyboardEvent): void => {
    const { key } = event;
    if (key === 'ArrowDown' && !isOpen) setIsOpen(true);
    else if (options.length === 0) return;
    else if (key === 'ArrowDown') setActive(options[(at + 1) % options.length]);
    else if (key === 'ArrowUp') setActive(options.at(Math.max(at, 0) - 1));
    else if (key === 'Enter' && active && at >= 0) pick(active);
    else if (key === 'Escape') setIsOpen(false);
    else return;
    event.preventDefault();
  };
  return (
    <div className="completing">
      <Input
        name="cwd"
        role="combobox"
        aria-autocomplete="list"
        aria-expanded={options.length > 0}
        aria-controls={id}
        aria-activedescendant={at < 0 ? undefined : `${id}-${at}`}
        placeholder={placeholder}
        value={text}
        onChange={({ target }) => type(target.value)}
        onFocus={() => setIsOpen(true)}
        onBlur={() => setIsOpen(false)}
        onKeyDown={onKeyDown}
      />
      <ul
        id={id}
        role="listbox"
        aria-label="Directories"
        tabIndex={-1}
        hidden={options.length === 0}
        onMouseDown={(event) => event.preventDefault()}
      >
        {options.map((path, index) => (
          <li
            key={path}
            id={`${id}-${index}`}
            ref={index === at ? (item) => item?.scrollIntoView({ block: 'nearest' }) : undefined}
            role="option"
            aria-selected={index === at}
            onClick={() => pick(path)}
          >
            <Folder />
            {path}
          </li>
        ))}
      </ul>
    </div>
  );
}
