import fc from 'fast-check';
import { createElement } from 'react';
import { renderToStaticMarkup } from 'react-dom/server';
import Markdown from 'react-markdown';
import { expect, test } from 'vitest';
import { markdownHead, markdownItem } from './export-markdown.ts';

/** Raw HTML shows as <raw>, where the renderer would otherwise escape it. */
function render(text: string) {
  const mark = (node: any) => {
    if (node.type === 'html') node.data = { hName: 'raw' };
    if (node.type === 'html') node.type = 'emphasis';
    node.children?.forEach(mark);
    if (node.type === 'emphasis') node.children ??= [];
  };
  const options = { remarkPlugins: [() => mark], urlTransform: (url: string) => url };
  return renderToStaticMarkup(createElement(Markdown, options, text));
}

const PIECES = [
  ...'```|````|~~~|\n|\n\n|\r|# |    |\\|`|>|word|\x1b[31m|\x07|<script>|<!--'.split('|'),
  ...'![a](https://example.com/a)|[a](javascript:a)|[a]: javascript:a|[a]'.split('|'),
];

test('no text of a session becomes HTML, an image or a script link, or swallows what follows', () => {
  expect(render('<b> ![a](b) [a](javascript:a)')).toMatch(/<raw>.*<img.*href="javascript/);
  const awkward = fc.array(fc.constantFrom(...PIECES)).map((pieces) => pieces.join(''));
  const types = fc.constantFrom('agentMessage', 'userMessage', 'commandExecution', 'constructor');
  const property = fc.property(awkward, types, (text, type) => {
    const session = { ref: 'a:b', host: 'a', status: 'idle', title: text, cwd: text };
    const item = { id: '1', type, text, output: text, toolName: text, description: text };
    const document = `${markdownHead(session, 'now')}${markdownItem(item)}## Next\n`;
    expect(document).not.toMatch(/[^\P{Cc}\n]/u);
    const page = render(document);
    expect(page).not.toMatch(/<raw|<img|href="javascript/);
    expect(page).toMatch(/<h2>Next<\/h2>$/);
  });
  fc.assert(property, { seed: 9, numRuns: 150 });
});

test("an agent's ordinary Markdown is kept", () => {
  const text = 'See [this](https://example.com):\n\n- **one**\n\n```sh\nls\n```';
  expect(render(markdownItem({ id: '1', type: 'agentMessage', text }))).toMatch(
    /<blockquote>.*href="https:\/\/example.com".*<strong>one.*language-sh/s,
  );
});
