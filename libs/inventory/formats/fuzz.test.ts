import fc from 'fast-check';
import { expect, test } from 'vitest';
import { DroverError } from '#api/error';
import { listAnsibleHosts } from './ansible-hosts.ts';
import { readAnsibleIni } from './ansible-ini.ts';
import { readAnsibleYaml } from './ansible-yaml.ts';
import { readCsv } from './csv.ts';
import { readDroverYaml, writeDroverYaml } from './drover-yaml.ts';
import { expandPattern } from './host-pattern.ts';
import { type Listing, Reading } from './reading.ts';
import { readYaml } from './yaml-tree.ts';

const RUNS = { seed: 10, numRuns: 500 };

const READERS: [string, string, (text: string, reading: Reading) => Listing][] = [
  [
    'INI',
    `[a]\nh[1:2]:22 ansible_user="x" drover_roots='["/a"]' ansible_ssh_args=-Jb\n[b:children]\na\n[b:vars]\nansible_port=2`,
    (text, reading) => listAnsibleHosts(readAnsibleIni(text, 'f', reading.problems), reading),
  ],
  [
    "Ansible's YAML",
    'a:\n  vars: &v {ansible_port: 2}\n  children:\n    b:\n      hosts:\n        h[a:c]: {<<: *v}',
    (text, reading) =>
      listAnsibleHosts(readAnsibleYaml(readYaml(text, 'f'), reading.problems), reading),
  ],
  [
    'CSV',
    'name,ip,port,labels,label:x\na,b,22,"k=v,l=w",y\nc,d,,,',
    (text, reading) => readCsv(text, 'f', reading),
  ],
  [
    "Drover's YAML",
    'hosts:\n- name: a\n  address: b\n  jumps: [{address: c}]\n  labels: {k: v}',
    (text, reading) => readDroverYaml(readYaml(text, 'f'), reading),
  ],
];

const piece = fc.oneof(
  fc.constantFrom(...'[]{}:=,;#"\'\\\n\r\t &*!?|-0'.split(''), '__proto__', 'all', '<<', ': ', ''),
  fc.string({ unit: 'binary', maxLength: 2 }),
);

function damaged(text: string) {
  const edit = fc.tuple(fc.nat(text.length), fc.nat(3), piece);
  return fc
    .array(edit, { minLength: 1, maxLength: 4 })
    .map((edits) =>
      edits.reduce((it, [at, cut, put]) => it.slice(0, at) + put + it.slice(at + cut), text),
    );
}

test.each(READERS)('damaged %s gives hosts, or a refusal with a line', (_name, sample, read) => {
  const outcomes = new Set<string>();
  const property = fc.property(damaged(sample), (text) => {
    const reading = new Reading();
    try {
      const { hosts } = read(text, reading);
      reading.problems.throwIfAny();
      if (hosts.length > 0) outcomes.add('read');
    } catch (error) {
      if (!(error instanceof DroverError)) throw error;
      const line = Number(/^f:(\d+): /.exec(error.message)?.[1]);
      expect(line, error.message).toBeLessThanOrEqual(text.split(/\r\n?|\n/).length);
      outcomes.add('refused');
    }
  });
  fc.assert(property, RUNS);
  expect(outcomes).toEqual(new Set(['read', 'refused']));
});

test('a range holds each step from its start to its end, padded as its start is', () => {
  const step = fc.integer({ min: 1, max: 9 });
  const property = fc.property(fc.nat(99), fc.nat(50), step, (from, span, by) => {
    const pad = (value: number) => String(value).padStart(3, '0');
    const names = [];
    for (let value = from; value <= from + span; value += by) names.push(`h${pad(value)}.x`);
    const pattern = `h[${pad(from)}:${pad(from + span)}:${by}].x:22`;
    expect(expandPattern(pattern, 'f:1')).toEqual({ names, port: '22' });
  });
  fc.assert(property, RUNS);
});

test('an export is read back as it was, whatever its values look like', () => {
  const value = fc.oneof(
    fc.constantFrom('', '~', 'null', 'no', '1.10', '0x1F', '<<', '*a', '- a', 'a: b', 'a #b'),
    fc.string({ unit: 'binary' }),
    fc.string(),
  );
  const key = fc.constantFrom('a', 'null', 'true', '007', 'group/web');
  const property = fc.property(fc.array(value), fc.dictionary(key, value), (roots, labels) => {
    const host = { name: '007', address: '[::1]:22', roots, labels: { ...labels } };
    const tree = readYaml(writeDroverYaml({ hosts: [host] }), 'f');
    const [read] = readDroverYaml(tree, new Reading()).hosts;
    expect(read).toMatchObject(host);
  });
  fc.assert(property, { ...RUNS, numRuns: 300 });
});
