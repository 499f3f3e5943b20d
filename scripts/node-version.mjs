// Stops on a Node outside `engines` in package.json. npm only warns, and the build would then fail
// with an error that does not name the cause.
import { readFileSync } from 'node:fs';

const { engines } = JSON.parse(readFileSync(new URL('../package.json', import.meta.url), 'utf8'));
const [major, minor] = process.versions.node.split('.').map(Number);

const ranges = [...engines.node.matchAll(/(\^|>=)(\d+)(?:\.(\d+))?/g)];
const isAllowed = ranges.some(([, sign, first, second = 0]) =>
  major === Number(first) ? minor >= Number(second) : sign === '>=' && major > Number(first),
);
if (!isAllowed) {
  console.error(`This is Node ${process.versions.node}. Install Node ${engines.node}.`);
  process.exit(1);
}
