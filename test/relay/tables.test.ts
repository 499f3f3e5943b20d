import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { isExtensionMethod } from '#appwire/extensions';
import { FEATURE_NAMES, featuresOf } from '#appwire/protocol';
import type { Shape } from '#appwire/scan';
import { type Edit, splice } from '#appwire/splice';
import { finish } from '#appwire/work';
import { family, FORWARDED_METHODS } from '#connections/forward';
import { AUDIENCES } from '#relay/audiences';
import { FIELD_CLASSES, UNCATALOGUED } from '#relay/fields';
import { ForeignRef, fromHost, toHost } from '#relay/rewrite';
import { ROUTES } from '#relay/routes';
import { CATALOG, notificationShape, type Rule, typeShape } from '#relay/shapes';
import { AS_HUB, asClient, NAMES_REF_OR_URL, sample, SHA } from './samples.ts';

const alpha = { name: 'alpha', features: featuresOf(FEATURE_NAMES) };
const served = Object.entries(CATALOG.methods).filter(([, { scope }]) =>
  /^(hub|both)$/.test(scope),
);
const relayed = served.filter(([name]) => /^(ref|all|default)$/.test(ROUTES.get(name)?.to ?? ''));

function rewritten(value: unknown, shape: Shape<Rule>, edit: Edit<Rule> = fromHost(alpha)) {
  return JSON.parse(
    Buffer.concat(finish(splice(Buffer.from(JSON.stringify(value)), shape, edit))).toString(),
  );
}

describe('routes', () => {
  test('every method that a hub serves has one, and nothing else does', () => {
    expect(served).toHaveLength(134);
    const standard = [...ROUTES.keys()].filter((name) => !isExtensionMethod(name));
    const newer = family(
      'evener/',
      'files/search jobs/stop plugin/components instance/modelGet instance/modelEdit hub/restart',
    );
    expect(standard.sort()).toEqual([...served.map(([name]) => name), ...newer].sort());
  });

  test('a relayed change is safe to retry exactly when it carries a mutation id', () => {
    for (const [name, { params }] of relayed) {
      const { lane, retrySafe, to } = ROUTES.get(name)!;
      const hasId = CATALOG.types[params]!.fields?.some(
        (field) => field.name === 'clientMutationId',
      );
      if (to === 'ref')
        expect([name, retrySafe]).toEqual([name, lane === 'reads' || lane === 'files' || hasId]);
    }
  });

  test('every notification has an audience, and those of a session carry its ref', () => {
    expect([...AUDIENCES.keys()].sort()).toEqual(Object.keys(CATALOG.notifications).sort());
    expect(AUDIENCES.size).toBe(38);
    for (const [name, type] of Object.entries(CATALOG.notifications)) {
      expect([name, AUDIENCES.get(name) === 'session']).toEqual([
        name,
        'ref' in sample(type, AS_HUB),
      ]);
    }
  });

  test('the manual gives the route, scope and lane of each, and the forwarding allow-list', () => {
    const page = readFileSync(new URL('../../docs/reference/appwire.md', import.meta.url), 'utf8');
    const section = (title: string) => page.split(`## ${title}\n`)[1]!.split('\n## ')[0]!;
    const names = (text: string) => [...text.matchAll(/`([^`]+)`/g)].map((match) => match[1]!);
    const rows = section('Routes')
      .split('\n')
      .map((line) =>
        line
          .split('|')
          .slice(1)
          .map((cell) => cell.trim()),
      );
    const documented = rows
      .filter((cells) => cells.length === 6 && cells[4]!.startsWith('`'))
      .flatMap((cells) => names(cells[4]!).map((name) => [name, ...cells.slice(0, 4)].join(' ')));
    const actual = [...ROUTES].map(([name, { to, scope, lane = '-', retrySafe }]) =>
      [name, to, `\`${scope}\``, lane, retrySafe ? 'yes' : 'no'].join(' '),
    );
    expect(documented.sort()).toEqual(actual.sort());

    const allowed = section('Calls to a named host')
      .split('\n')
      .filter((line) => line.startsWith('| `'));
    expect(allowed.flatMap((line) => names(line.split('|')[2]!)).sort()).toEqual(
      FORWARDED_METHODS.toSorted(),
    );
  });
});

describe('fields', () => {
  const fields = Object.entries(CATALOG.types).flatMap(([type, definition]) =>
    (definition.fields ?? []).map(({ name }) => `${type}.${name}`),
  );

  test('every field named like a ref or a URL is classified, and every class names a field', () => {
    const named = fields.filter((field) => NAMES_REF_OR_URL.test(field.split('.')[1]!));
    expect(named.length).toBeGreaterThan(100);
    expect(named.filter((field) => !FIELD_CLASSES.has(field))).toEqual([]);
    const extra = Object.entries(UNCATALOGUED).flatMap(([type, own]) =>
      Object.keys(own!).map((name) => `${type}.${name}`),
    );
    expect(
      [...FIELD_CLASSES.keys()].filter((field) => ![...fields, ...extra].includes(field)),
    ).toEqual([]);
  });

  test.each([...new Set(relayed.map(([, { params }]) => params))])(
    '%s goes to the host',
    (type) => {
      expect(rewritten(sample(type, asClient('alpha')), typeShape(type), toHost('alpha'))).toEqual(
        sample(type, AS_HUB),
      );
    },
  );

  test.each([...new Set(relayed.flatMap(([, { result }]) => result)), 'ThreadListResponse'])(
    '%s comes from the host',
    (type) => {
      expect(rewritten(sample(type, AS_HUB), typeShape(type))).toEqual(
        sample(type, asClient('alpha')),
      );
    },
  );

  test.each(Object.entries(CATALOG.notifications))('%s comes from the host', (name, type) => {
    expect(rewritten(sample(type, AS_HUB), notificationShape(name))).toEqual(
      sample(type, asClient('alpha')),
    );
  });

  test('wherever a host names the session of another, it is refused or emptied', () => {
    const types = [
      ...relayed.flatMap(([, { result }]) => result),
      ...Object.values(CATALOG.notifications),
    ];
    let tried = 0;
    for (const type of new Set(types)) {
      const text = JSON.stringify(sample(type, AS_HUB));
      for (const { index, 0: match } of text.matchAll(/(?<=")local:s1(?=")|(?<=\/s\/)s1/g)) {
        const forged = JSON.parse(
          `${text.slice(0, index)}beta:s1${text.slice(index + match.length)}`,
        );
        let outcome: unknown;
        try {
          outcome = rewritten(forged, typeShape(type));
        } catch (error) {
          expect(error).toBeInstanceOf(ForeignRef);
        }
        expect(JSON.stringify(outcome ?? '')).not.toContain('beta:');
        tried += 1;
      }
    }
    expect(tried).toBeGreaterThan(100);
  });

  test.each([
    ['/doc/image?session=s1&path=a%20b+c.png', '/doc/image?session=alpha%3As1&path=a%20b+c.png'],
    ['/doc/image?path=p&%73ession=s1', '/doc/image?path=p&session=alpha%3As1'],
    ['/doc/image?session=s1&session=beta%3As1&path=p', ''],
    ['/doc/image?session=beta%3As1&path=p', ''],
    [`/s/s1/images/${SHA}/../../../beta:s1`, ''],
    [`../s/beta:s1/images/${SHA}`, ''],
    ['/v1/hosts', ''],
    ['https://example.com/a.png', 'https://example.com/a.png'],
    ['//example.com/a.png', '//example.com/a.png'],
  ])('the image URL %s becomes "%s"', (url, expected) => {
    expect(rewritten({ url }, typeShape('OutputImage'))).toEqual({ url: expected });
  });

  test('a long data URL, handles, authors and a flat job list are all understood', () => {
    const url = `data:image/png;base64,${'A'.repeat(100_000)}`;
    const item = (source: string) => ({
      images: [{ url }],
      authorship: { author: { sessionRef: `${source}:a` } },
    });
    expect(rewritten(item('local'), typeShape('ThreadItem'))).toEqual(item('alpha'));
    const jobs = (source: string) => ({
      data: [{ ownerRef: `${source}:a`, transcriptRef: 'job:1' }, { transcriptRef: 'proj:p:1' }],
    });
    expect(rewritten(jobs('local'), typeShape('JobsListResponse'))).toEqual(jobs('alpha'));
  });

  test('a capability needs the feature of its host', () => {
    const capabilities = { send: true, steer: true, clear: false, queue: true, future: true };
    const edit = fromHost({ name: 'alpha', features: featuresOf(['turnStart', 'threadClear']) });
    expect(rewritten({ capabilities }, notificationShape('thread/status/changed'), edit)).toEqual({
      capabilities: { ...capabilities, steer: false },
    });
  });
});
