import type { Store, Term } from './store.ts';

/** For one process, and no longer. */
export function memoryStore(records = new Map<string, string>()): Store {
  const read = async (): Promise<Map<string, string>> => new Map(records);
  const term: Term = {
    read,
    async write(writes) {
      for (const [key, text] of writes) {
        if (text === undefined) records.delete(key);
        else records.set(key, text);
      }
    },
    mostWrites: 500,
    lost: new AbortController().signal,
    check() {},
    async resign() {},
  };
  return { place: 'memory', shared: false, lead: async () => term, standing: () => ({}), read, async close() {} };
}
