type Named = readonly { readonly name: string }[];

const known = new WeakMap<Named, ReadonlyMap<string, number>>();

/** Each item's index, by its name. Of two that share a name, it has the later. */
export function buildNameIndex(items: Named): ReadonlyMap<string, number> {
  const indexes = new Map<string, number>();
  for (let index = 0; index < items.length; index++) indexes.set(items[index].name, index);
  known.set(items, indexes);
  return indexes;
}

/** The same, as it was last made for this list. Compiling a problem makes it for the hosts, the VMs and the stores. */
export function indexesByName(items: Named): ReadonlyMap<string, number> {
  return known.get(items) ?? buildNameIndex(items);
}
