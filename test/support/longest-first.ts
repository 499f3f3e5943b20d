import { BaseSequencer, type TestSpecification } from 'vitest/node';

/** The files that take minutes. Those that mostly wait are between those that use the processor. */
const LONGEST = [
  'test/soak/soak',
  'test/self-hosting/nginx',
  'test/self-hosting/compose',
  'test/hosts/supervisors',
  'test/deploys/faults',
  'test/self-hosting/package',
  'test/stores/outages',
  'test/rollouts/fleet',
  'test/hosts/remnants',
  'test/console/transcript',
  'test/rollouts/canaries',
  'test/search/scale',
].map((name) => `${name}.slow.test.ts`);

/** Vitest orders files by the times of its last run, which a fresh clone does not have. */
export class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const rankOf = ({ moduleId }: TestSpecification) => {
      const listed = LONGEST.findIndex((name) => moduleId.endsWith(name));
      if (listed !== -1) return listed;
      return LONGEST.length + (moduleId.endsWith('.slow.test.ts') ? 0 : 1);
    };
    return (await super.sort(files)).sort((a, b) => rankOf(a) - rankOf(b));
  }
}
