/** The text of a form's named fields. */
export type Fields = Record<string, string | undefined>;

export function withoutBlanks(fields: Fields): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([, text]) => text?.trim()));
}

export function filledFields(form: HTMLFormElement): Fields {
  return withoutBlanks(Object.fromEntries(new FormData(form)) as Fields);
}

/** The items of a list that was typed with commas or spaces. */
export function wordsOf(text = ''): string[] {
  return text.split(/[\s,]+/).filter(Boolean);
}
