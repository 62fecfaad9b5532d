import { createHash } from "node:crypto";
import { expect } from "vitest";

/** Reads the whole chain and checks it as a stranger would, with none of the server's code. */
export async function verifiedChain(server) {
  const entries = [];
  let page = { next: 0 };
  while (page.next !== null) {
    page = await server.get(`/api/work/audit?after=${page.next}`);
    entries.push(...page.entries);
  }
  let previous = "0".repeat(64);
  for (const [index, { hash, ...entry }] of entries.entries()) {
    const canonical = JSON.stringify(entry, Object.keys(entry).sort());
    expect([entry.seq, entry.prev_hash, hash]).toEqual([
      index + 1,
      previous,
      createHash("sha256").update(canonical).digest("hex"),
    ]);
    previous = hash;
  }
  expect(page.head_hash).toBe(previous);
  return entries;
}
