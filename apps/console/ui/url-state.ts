import { useSearch } from 'wouter/use-browser-location';

/** State that lives in the address's query, so that a link or a reload keeps it. */
export function useUrlState(name: string, fallback = ''): [string, (value: string) => void] {
  const value = new URLSearchParams(useSearch()).get(name) ?? fallback;
  const set = (next: string): void => {
    const url = new URL(location.href);
    if (next === fallback) url.searchParams.delete(name);
    else url.searchParams.set(name, next);
    history.replaceState(null, '', url);
  };
  return [value, set];
}
