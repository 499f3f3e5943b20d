const HOSTS_AT_ONCE = 8;

/** Like `Promise.all` over a map, but with only a few at work at a time. */
export async function mapInTurns<Item, Result>(
  items: Item[],
  work: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  const remaining = items.entries();
  const drain = async (): Promise<void> => {
    for (const [index, item] of remaining) results[index] = await work(item);
  };
  await Promise.all(Array.from({ length: HOSTS_AT_ONCE }, drain));
  return results;
}
