import { describe, expect, it } from "vitest";
import { splitRecord } from "../../src/hosts/node/query/postgres.js";
import { RowCollector, unpackRows } from "../../src/hosts/node/query/rows.js";
import { Semaphore } from "../../src/util/concurrency.js";

describe("splitRecord", () => {
  it.each([
    ["()", [null]],
    ['(1,,"")', ["1", null, ""]],
    ['("a,b)","say ""hi""","""")', ["a,b)", 'say "hi"', '"']],
    [String.raw`("\\x00ff","\\""\\\\")`, [String.raw`\x00ff`, '\\"\\\\']],
  ])("splits %s", (record, fields) => {
    expect(splitRecord(record)).toEqual(fields);
  });
});

describe("RowCollector", () => {
  it("allows exactly as many bytes as the rows take as JSON", async () => {
    const size = Buffer.byteLength(JSON.stringify([{ a: "é" }, { a: "é" }]));
    const collect = (maxBytes: number) => {
      const collector = new RowCollector(["a"], maxBytes);
      collector.add(["é"]);
      collector.add(["é"]);
      return unpackRows(collector.finish());
    };
    expect(await collect(size)).toHaveLength(2);
    expect(() => collect(size - 1)).toThrow(/over the limit/);
  });
});

describe("Semaphore", () => {
  it("admits waiting work in order, and loses no slot to work that is aborted or fails", async () => {
    const slots = new Semaphore(1);
    const { signal } = new AbortController();
    const started: string[] = [];
    const work = (name: string) => async () => started.push(name);
    let fail = (_error: Error) => {};
    const first = slots.run(
      signal,
      () =>
        new Promise((_resolve, reject) => {
          fail = reject;
        }),
    );
    const impatient = new AbortController();
    const second = slots.run(impatient.signal, work("second"));
    const rest = [slots.run(signal, work("third")), slots.run(signal, work("fourth"))];

    impatient.abort(new Error("gave up"));
    await expect(second).rejects.toThrow("gave up");
    expect(started).toEqual([]);
    fail(new Error("failed"));
    await expect(first).rejects.toThrow("failed");
    await Promise.all(rest);
    await slots.run(signal, work("fifth"));
    expect(started).toEqual(["third", "fourth", "fifth"]);
  });
});
