import { CATALOG } from '#relay/shapes';

/** Text that looks as if it wanted rewriting. */
export const DECOY = 'local:decoy /s/decoy/images/ {"ref":"local:decoy"} \u2028 é😀';
export const SHA = 'ab'.repeat(32);

export const NAMES_REF_OR_URL = /^(refs?|urls?)$|(Refs?|Urls?)$/;

/** How a sample is worded: as a hub says it, or as a client of Drover does. */
export interface Voice {
  source: string;
  /** The session in an image URL. */
  imageSession: string;
  navigation: unknown;
}

export const AS_HUB: Voice = {
  source: 'local',
  imageSession: 's1',
  navigation: { generation_id: 'the-hosts-own', targets: [{ kind: 'manifest', revision: 4 }] },
};

export function asClient(host: string): Voice {
  return {
    source: host,
    imageSession: `${host}:s1`,
    navigation: { generation_id: '', targets: [] },
  };
}

/** Written apart from the relay's own table, so that each checks the other. */
function special(type: string, field: string, voice: Voice): unknown {
  const ref = `${voice.source}:s1`;
  if (type === 'MarketplaceSourceInput') return undefined;
  if (field === 'refs') return [ref];
  if (/^ref$|Ref$/.test(field)) return ref;
  if (field === 'url' && /^(InputItem|OutputImage)$/.test(type))
    return `/s/${voice.imageSession}/images/${SHA}`;
  if (field === 'source' && /^(Thread|ThreadTranscriptTarget)$/.test(type)) return voice.source;
  if (field === 'navigation' && /^(Session|Project)DeleteResponse$/.test(type))
    return voice.navigation;
  if (type === 'JobsListResponse') return sample('JobActivityTree', voice);
  return undefined;
}

/** A value of a catalog type with every field set, and one field that the catalog lacks. */
export function sample(type: string, voice: Voice, within: string[] = []): any {
  if (type === '[]uint8') return 'AAAA';
  if (type.startsWith('*')) return sample(type.slice(1), voice, within);
  if (type.startsWith('[]')) return [sample(type.slice(2), voice, within)];
  if (type === 'bool') return true;
  if (/^(u?int|float)\d*$/.test(type)) return 7;
  const definition = CATALOG.types[type];
  if (type === 'string' || definition?.kind === 'string') return DECOY;
  if (!definition) return { ref: 'local:opaque', ownerRef: 'local:opaque', url: '/opaque' };
  if (within.filter((outer) => outer === type).length === 2) return null;

  const value: Record<string, unknown> = { futureField: { ref: 'local:future', url: '/future' } };
  for (const field of definition.fields ?? []) {
    const inner = special(type, field.name, voice) ?? sample(field.type, voice, [...within, type]);
    Object.assign(value, 'embedded' in field ? inner : { [field.name]: inner });
  }
  return value;
}
