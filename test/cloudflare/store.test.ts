import { join } from "node:path";
import { fileURLToPath } from "node:url";
import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { bundle } from "../../deploy/cloudflare/bundle.js";
import { startWorkerd } from "../../deploy/cloudflare/workerd.js";
import { temporaryFolder } from "../support/storage.js";

/** Cloudflare's limit, which local workerd does not enforce. */
const ROW_BYTES = 2_000_000;
const LONG_BYTES = 128 * 1024;
const PART = 256 * 1024;

const cleanUps = [];
let url: string;

beforeAll(async () => {
  const data = temporaryFolder((cleanUp) => cleanUps.unshift(cleanUp));
  const entry = fileURLToPath(new URL("./store-worker.js", import.meta.url));
  const server = await startWorkerd({
    bundle: await bundle(join(data, "store.js"), entry),
    data,
    variables: {},
  });
  cleanUps.unshift(server.close);
  url = server.url;
});

afterAll(async () => {
  for (const cleanUp of cleanUps) await cleanUp();
});

const play = async (name, given?) =>
  (await fetch(url, { method: "POST", body: JSON.stringify({ name, given }) })).json();

test("no read sees a transaction that is open, and one that fails leaves nothing", async () => {
  const { seen, stored } = await play("rolledBack");
  expect(seen).toEqual({ failure: "changed my mind", woken: [], timed: [], actions: [] });
  expect(stored).toMatchObject({ texts: 0, parted: 0 });
});

test("transactions run one after another, and a failure takes no other with it", async () => {
  expect((await play("rivals")).seen).toEqual([{ body: "+".repeat(20) }]);
});

test("work that reads past its own transaction fails at once, and does not hang the server", async () => {
  expect((await play("ownRead")).seen).toContain("would wait for its own end");
});

test("a statement takes any number of values, of any kind", async () => {
  const kinds = ["it's ?", "a\0b", '"[1]"', "5", "", null, "😀", "é".repeat(40_000)];
  const values = [
    ...Array.from({ length: 400 }, (_, index) => kinds[index % kinds.length]),
    "long".repeat(PART),
  ];
  const { seen } = await play("manyValues", [...values, "\ud800"]);
  expect(seen.map(({ body }) => body)).toEqual([...values, "\ufffd"]);
});

const TEXTS = [
  [["short", 1]],
  [["€", LONG_BYTES / 2]],
  [
    ["a", PART - 1],
    ["😀", 2],
    ["\0", 1],
  ],
  [
    ["b", PART - 3],
    ["NEEDLE", 1],
    ["€", 3 * PART],
  ],
];

test("long texts read back whole, are found and measured, and go with their last use", async () => {
  const step = fc.record({
    kind: fc.constantFrom("put", "put", "add", "copy", "remove", "widen"),
    name: fc.constantFrom("one", "two"),
    pieces: fc.constantFrom(...TEXTS),
    wanted: fc.constantFrom("bneedle€", "a😀", "short", "%"),
  });
  const property = fc.asyncProperty(fc.array(step, { minLength: 3, maxLength: 6 }), async (steps) => {
    const { seen, stored } = await play("steps", steps);
    const notes = new Map();
    for (const [index, { kind, name, pieces, wanted }] of steps.entries()) {
      const body = pieces.map(([piece, times]) => piece.repeat(times)).join("");
      const note = notes.get(name);
      if (kind === "put") notes.set(name, { name, body, copy: note?.copy ?? null });
      if (kind === "add" && !note) notes.set(name, { name, body, copy: body });
      if (kind === "copy" && note) note.copy = note.body;
      if (kind === "remove")
        for (const each of notes.values()) if (each === note || each.body === body) notes.delete(each.name);
      const expected = [...notes.keys()].sort().map((key) => {
        const { body } = notes.get(key);
        return {
          ...notes.get(key),
          bytes: Buffer.byteLength(body),
          found: Number(body.toLowerCase().includes(wanted)),
        };
      });
      // A failed toEqual would print megabytes.
      expect(JSON.stringify(seen[index]) === JSON.stringify(expected), `step ${index}`).toBe(true);
    }
    const texts = new Set([...notes.values()].flatMap(({ body, copy }) => [body, copy ?? ""]));
    const long = [...texts].filter((text) => Buffer.byteLength(text) > LONG_BYTES).length;
    expect(stored).toMatchObject({ texts: long, parted: long });
    expect(stored.largest ?? 0).toBeLessThan(ROW_BYTES);
  });
  await fc.assert(property, { seed: 1, numRuns: 25 });
});
