import { Type } from 'typebox';
import { patterned } from './common.ts';
import { EVERY_HOST } from './labels.ts';

export const LabelSet = Type.Record(Type.String(), Type.String(), {
  examples: [{ env: 'prod', team: 'ml' }],
});

export const LabelPatch = Type.Record(Type.String(), Type.Union([Type.String(), Type.Null()]), {
  description: 'null removes a label. Labels that are left out stay.',
  examples: [{ env: 'prod', canary: null }],
});

const SELECTOR_TEXT = { maxLength: 16 * 1024, examples: ['env=prod,team=ml'] };

/**
 * For calls that change hosts. An empty selector is more likely an unset variable than a request for the whole fleet.
 */
export const Selector = patterned(
  '\\S',
  `is empty; give labels such as env=prod, or ${EVERY_HOST} for every host`,
  {
    ...SELECTOR_TEXT,
    description: `The labels that a host must all have, or \`${EVERY_HOST}\` for every host`,
  },
);

/** For a list or an answer, which changes nothing. */
export const SelectorFilter = Type.String({
  ...SELECTOR_TEXT,
  description: 'The labels that a host must all have. Empty means every host.',
});
