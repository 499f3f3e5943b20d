import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';

const isPage = (name: string) => name.endsWith('.md');
const manual = readdirSync('docs', { recursive: true, encoding: 'utf8' })
  .filter(isPage)
  .map((name) => join('docs', name));
const pages = [...readdirSync('.').filter(isPage), ...manual];

function proseOf(page: string) {
  return readFileSync(page, 'utf8').replace(/^```[^]*?^```/gm, '');
}

/** As GitHub makes them. */
function anchorsOf(page: string) {
  return [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading!
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

function linksOf(page: string) {
  return [...proseOf(page).matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)\s]+))?\)/g)].map(
    ([, path, anchor]) => ({ target: path ? join(dirname(page), path) : page, anchor }),
  );
}

test('every link between pages leads to a file and a heading that exist', () => {
  const broken = pages.flatMap((page) =>
    linksOf(page)
      .filter(
        ({ target, anchor }) =>
          !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor)),
      )
      .map(({ target, anchor }) => `${page} -> ${target}#${anchor ?? ''}`),
  );
  expect(broken).toEqual([]);
});

test('the README lists every page of the manual', () => {
  const listed = linksOf('README.md').map(({ target }) => target);
  expect(manual.filter((page) => !listed.includes(page))).toEqual([]);
});
