import { expect, test } from "vitest";
import { compileCheck } from "../../src/kernel/checks.js";
import { ifQuick, OVER_BUDGET } from "../../src/kernel/metering/meter.js";
import { compileSelect } from "../../src/kernel/select.js";
import { compileValidator } from "../../src/kernel/validation/validator.js";
import { Redactor } from "../../src/kernel/vault/redactor.js";
import { FairQueue } from "../../src/util/fair-queue.js";
import { mergeLines } from "../../src/util/merge-lines.js";

const numbers = (length) => Array.from({ length }, (_, index) => length - index);
const isQuick = (work) => ifQuick(work) !== OVER_BUDGET;
const wide = Object.fromEntries(numbers(5000).map((number) => [`k${number}`, number]));
const times = (count, part, between) => Array(count).fill(part).join(between);

test.each([
  ["comparing", `[${times(200, "a==b", ",")}]`, { a: numbers(5000), b: numbers(5000) }],
  ["slicing text", times(200, "[::-1]", "|"), "x".repeat(5000)],
  ["counting text", `[${times(150, "length(@)", ",")}]`, "x".repeat(5000)],
  ["summing", `[${times(200, "sum(@)", ",")}]`, numbers(5000)],
  ["testing a wide object", times(300, "!@", "||"), wide],
  ["searching backwards", "find_last(a, b)", { a: "a".repeat(20_000), b: `${"a".repeat(5000)}b` }],
  ["doubling", `${times(22, "[@,@][]", "|")}`, [1]],
])("%s in a select is paid for by its size", (_name, expression, value) => {
  expect(isQuick(() => compileSelect(expression)(value))).toBe(false);
});

test("ordinary work stays on the serving thread", async () => {
  const items = numbers(500).map((id) => ({ id, name: `Item ${id}`, tags: ["a", "b"] }));
  const validate = await compileValidator({
    type: "array",
    items: { $ref: "#/$defs/item" },
    $defs: { item: { type: "object", properties: { name: { type: "string", pattern: "^Item \\d+$" } } } },
  });
  const redactor = new Redactor([{ value: "made-up-Xk29q7Lw", placeholder: "[secret]" }]);
  const select = compileSelect("sort_by([?contains(tags, 'a')], &name)[:5].{id: id}");
  for (const work of [select, validate, await compileCheck("matches /Item 7/"), (all) => redactor.json(all)])
    expect(isQuick(() => work(items))).toBe(true);
});

test("numbers are ordered by size, and text by code points", () => {
  expect(compileSelect("sort(@)")([10, 9, 100])).toEqual([9, 10, 100]);
  expect(compileSelect("sort(@)")(["😀", "\uFF21", "a", "B"])).toEqual(["B", "a", "\uFF21", "😀"]);
  expect(compileSelect("[max_by(@, &n).n, min([].n)]")([{ n: "a" }, { n: "b" }])).toEqual(["b", "a"]);
});

test("a long name counts towards a result's size each time that it is copied", () => {
  const select = compileSelect(times(18, "[@,@]", "|"));
  expect(() => select({ ["k".repeat(100_000)]: 1 })).toThrow("too large");
});

test("a check's pattern is refused when its repeats are too large to compile", async () => {
  await expect(compileCheck(`matches /${"a{1000}".repeat(500)}/`)).rejects.toThrow("too large");
  expect((await compileCheck("matches /(.|\\n){0,500}end(.|\\n){0,500}/"))("the end")).toBeUndefined();
});

test("a merge gives up by its count of comparisons, and still takes a thousand edits", () => {
  const lines = numbers(2000).map((number) => `${number}\n`);
  const mine = lines.map((line, index) => (index % 4 === 0 && index < 1900 ? `changed ${line}` : line));
  const end = "the end\n";
  expect(mergeLines(lines.join(""), mine.join(""), lines.join("") + end)).toBe(mine.join("") + end);
  const repeating = "a\nb\n".repeat(45_000);
  const shifted = `${"a\nb\n".repeat(100)}a\n`.repeat(440);
  expect(mergeLines(repeating, shifted, repeating)).toBeUndefined();
});

test("parties take turns, and a job that is given up never runs", async () => {
  const queue = new FairQueue(1);
  const ran = [];
  const leaving = new AbortController();
  const add = (name, signal = new AbortController().signal) =>
    queue.run(name[0], signal, async () => void ran.push(name));
  const jobs = [add("a1"), add("a2", leaving.signal), add("a3"), add("a4"), add("b1"), add("b2")];
  leaving.abort();
  await Promise.allSettled(jobs);
  expect(ran).toEqual(["a1", "b1", "a3", "b2", "a4"]);
});
