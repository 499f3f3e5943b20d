import { mistakeAt, type Problems, quoted } from '#inventory/problems';
import { AnsibleInventory, type Group } from './ansible-model.ts';
import { wordsOf } from './words.ts';
import type { Tree } from './yaml-tree.ts';

const SECTION = /^\[([^:\]\s]+)(?::(\w+))?\]\s*(#.*)?$/;
const CHILD = /^([^:\]\s]+)\s*(#.*)?$/;
const LITERAL = /^(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|(-?\d+|None))\s*(#.*)?$/;

/** Ansible reads a value as a Python literal if it is one. */
function valueOf(text: string, place: string): Tree {
  const [literal, single, double, bare] = LITERAL.exec(text) ?? [];
  if (literal === undefined) return { place, value: text };
  if (bare !== undefined) return { place, value: bare === 'None' ? null : bare };
  return { place, value: (single ?? double ?? '').replace(/\\(['"\\])/g, '$1') };
}

/** The message quotes none of it, since it may be part of a password. */
function assignmentOf(text: string, place: string): [string, Tree] {
  const at = text.indexOf('=');
  if (at > 0) return [text.slice(0, at).trim(), valueOf(text.slice(at + 1).trim(), place)];
  const next =
    'Write name=value, with quotes around a value that has spaces. A comment starts with #.';
  throw mistakeAt(place, 'Something here is neither a host nor a variable.', next);
}

/** `inventory` holds what earlier files have listed. */
export function readAnsibleIni(
  text: string,
  file: string,
  problems: Problems,
  inventory = new AnsibleInventory(),
): AnsibleInventory {
  const declared = new Set<Group>(inventory.groups.values());
  let group = inventory.ungrouped;
  let kind = 'hosts';

  const readLine = (line: string, place: string): void => {
    const [, name, suffix = 'hosts'] = SECTION.exec(line) ?? [];
    if (name !== undefined) {
      [group, kind] = [inventory.group(name, place), suffix];
      if (kind !== 'vars') declared.add(group);
      if (['hosts', 'vars', 'children'].includes(kind)) return;
      throw mistakeAt(place, `${quoted(kind)} is no kind of section.`, 'Use :vars or :children.');
    }
    if (line.startsWith('[') && line.endsWith(']')) {
      throw mistakeAt(place, `${quoted(line)} is not a section.`, 'Write it without spaces.');
    }
    if (kind === 'vars') {
      group.variables.set(...assignmentOf(line, place));
    } else if (kind === 'children') {
      const child = CHILD.exec(line)?.[1];
      if (child === undefined) throw mistakeAt(place, `${quoted(line)} is not a group's name.`);
      inventory.addChild(group, child, place);
    } else if (kind === 'hosts') {
      const [pattern = '', ...rest] = wordsOf(line, place);
      if (pattern.includes('=')) {
        const next = `Put a host before it, or put it under [${group.name}:vars].`;
        throw mistakeAt(place, 'This is a variable where a host should be.', next);
      }
      const variables = new Map(rest.map((word) => assignmentOf(word, place)));
      inventory.addHosts(group, pattern, variables, place);
    }
  };

  problems.map(text.split(/\r\n?|\n/).entries(), ([index, line]) => {
    if (!/^([#;]|$)/.test(line.trim())) readLine(line.trim(), `${file}:${index + 1}`);
  });
  for (const each of inventory.groups.values()) {
    if (declared.has(each)) continue;
    const next = `Correct the name, or add the section [${each.name}].`;
    problems.add(mistakeAt(each.place, `There is no group ${quoted(each.name)}.`, next));
  }
  return inventory;
}
