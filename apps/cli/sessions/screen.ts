import * as readline from 'node:readline';
import { safeText, splitUnfinished } from '#cli/terminal/text';

/** An unfinished line is drawn again with each change, so it has to fit on the screen. */
const MAX_UNFINISHED_ROWS = 8;
const MARK_PASTES = { on: '\u001b[?2004h', off: '\u001b[?2004l' };

export interface Keyboard {
  onEntry(text: string): void;
  /** Ctrl-C with nothing typed. */
  onInterrupt(): void;
}

/** A terminal on which output scrolls by above the line being typed. */
export class Screen {
  /** Resolves at Ctrl-D. */
  readonly closed: Promise<void>;
  readonly #out = process.stdout;
  readonly #editor: readline.Interface;
  #label = '> ';
  #unfinished = '';
  /** The start of a control sequence. */
  #held = '';
  /** The earlier lines of an entry that was pasted, or continued with a backslash. */
  #draft: string[] = [];
  #isPasting = false;
  #isClosed = false;

  constructor(keyboard: Keyboard) {
    const { stdin: input } = process;
    this.#editor = readline.createInterface({ input, output: this.#out, terminal: true });
    input.on('keypress', (_text: unknown, key: readline.Key | undefined) => {
      if (key?.name?.startsWith('paste-')) this.#isPasting = key.name === 'paste-start';
    });
    this.#editor.on('line', (line) => this.#onLine(line, keyboard));
    this.#editor.on('SIGINT', () => {
      if (this.typed === '') keyboard.onInterrupt();
      else this.discardTyped();
    });
    this.closed = new Promise((resolve) => {
      this.#editor.on('close', () => {
        this.#isClosed = true;
        this.#out.write(`${MARK_PASTES.off}\n`);
        resolve();
      });
    });
    this.#out.write(MARK_PASTES.on);
    this.#draw();
  }

  get typed(): string {
    return [...this.#draft, this.#editor.line].join('\n');
  }

  [Symbol.dispose](): void {
    if (!this.#isClosed) this.#editor.close();
  }

  write(text: string): void {
    const [ready, held] = splitUnfinished(this.#held + text);
    this.#held = held;
    const all = this.#unfinished + safeText(ready);
    const rest = all.slice(all.lastIndexOf('\n') + 1);
    const fits = rest.length <= MAX_UNFINISHED_ROWS * (this.#out.columns || 80);
    this.#unfinished = fits ? rest : '';
    this.#draw(fits ? all.slice(0, all.length - rest.length) : `${all}\n`);
  }

  endLine(): void {
    this.#held = '';
    if (this.#unfinished !== '') this.write('\n');
  }

  say(line: string): void {
    this.endLine();
    this.write(`${line}\n`);
  }

  setLabel(label: string): void {
    this.#label = label;
    this.#draw();
  }

  discardTyped(): void {
    this.#draft = [];
    for (const name of ['e', 'u']) this.#editor.write(null, { ctrl: true, name });
    this.#draw();
  }

  #onLine(line: string, keyboard: Keyboard): void {
    // The typed line is erased, because the session echoes it to every viewer, this one included.
    this.#editor.setPrompt(`${this.#editor.getPrompt()}${line}\n`);
    this.#erase();
    this.#editor.setPrompt('');
    const isContinued = !this.#isPasting && line.endsWith('\\');
    this.#draft.push(isContinued ? line.slice(0, -1) : line);
    const entry = isContinued || this.#isPasting ? '' : this.#draft.splice(0).join('\n');
    this.#draw();
    if (entry.trim() !== '') keyboard.onEntry(entry);
  }

  #erase(): void {
    readline.moveCursor(this.#out, 0, -this.#editor.getCursorPos().rows);
    readline.cursorTo(this.#out, 0);
    readline.clearScreenDown(this.#out);
    // Otherwise the editor would move the cursor up again, by a row count that is stale after fast typing.
    Object.assign(this.#editor, { prevRows: 0 });
  }

  #draw(finishedLines = ''): void {
    if (this.#isClosed) return;
    this.#erase();
    this.#out.write(finishedLines);
    const label = this.#draft.length > 0 ? `line ${this.#draft.length + 1}> ` : this.#label;
    this.#editor.setPrompt(this.#unfinished === '' ? label : `${this.#unfinished}\n${label}`);
    this.#editor.prompt(true);
  }
}
