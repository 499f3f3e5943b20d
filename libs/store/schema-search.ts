import type { ColumnType, Generated } from 'kysely';
import type { NullableJson } from './columns.ts';

export interface SearchTables {
  search_sessions: {
    host: string;
    id: string;
    /** The words in its ids, title, prompt and directory. */
    words: string;
    /** The MD5 of the `sessions.search` that they came from. */
    words_digest: Generated<string>;
    /** How the session looked when its history was last read. */
    stamp: Generated<string>;
    /** Which history that was: a clear begins another. */
    transcript: Generated<string>;
    /** Every item up to this entry has been harvested. */
    through_entry: Generated<number>;
    /** Whether their text was kept. */
    has_text: Generated<boolean>;
    /** What the session had spent before its open turn. */
    usage_baseline: NullableJson<object>;
    /** The newest turn in its history, when that was last read. */
    last_turn: ColumnType<unknown, string | undefined, string | null>;
  };
  search_messages: {
    host: string;
    id: string;
    entry: number;
    item: number;
    transcript_key: string;
    chars: number;
    words: string;
    text: string;
  };
}
