import fc from "fast-check";
import { expect, test } from "vitest";
import { ANY_SHAPE, parseJson, stringifyJson } from "../../src/kernel/json.js";
import { parseInTurns } from "../../src/kernel/large-json.js";

const pieceChars = fc.integer({ min: 1, max: 12 });
const read = (text, pieceChars) => parseInTurns(text, ANY_SHAPE, { keepText: true, pieceChars });

async function expectSameReading(text, pieceChars) {
  let whole: unknown;
  try {
    whole = parseJson(text);
  } catch {
    return expect(read(text, pieceChars)).rejects.toThrow(SyntaxError);
  }
  const value = await read(text, pieceChars);
  expect(stringifyJson([value])).toBe(stringifyJson([whole]));
  expect(stringifyJson(parseJson(stringifyJson(value)))).toBe(stringifyJson(whole));
}

test("text read in pieces gives the same value, or the same refusal, as text read whole", async () => {
  const edit = fc.tuple(fc.nat(), fc.nat(1), fc.constantFrom("", "", ...',:[]{}" 1\\\ufeff', "[1,2,3]"));
  await fc.assert(
    fc.asyncProperty(
      fc.jsonValue({ depthSize: "medium" }),
      fc.nat(1),
      edit,
      pieceChars,
      async (value, indent, [at, removed, inserted], size) => {
        const text = JSON.stringify([value, { a: [value, 1] }], null, indent);
        const start = at % (text.length + 1);
        await expectSameReading(text, size);
        await expectSameReading(text.slice(0, start) + inserted + text.slice(start + removed), size);
      },
    ),
    { seed: 7, numRuns: 500 },
  );
});

test.each([
  "[1,2,3,]",
  "[,1,2,3]",
  "[1,2,,[3,4]]",
  "[      ]",
  "[1,2,3}",
  "[1,2][3,4]",
  '{"a":1,"__proto__":{"b":[1,2]}}',
  "[1,2,9007199254740993]",
])("%s reads the same in pieces", (text) =>
  Promise.all([1, 2, 3, 5].map((size) => expectSameReading(text, size))),
);

test("a member that a later one replaced, and so was never redacted, is not in the value's text", async () => {
  expect(stringifyJson(await read('[{"a":"secret","b":2,"a":1}]', 2))).toBe('[{"a":1,"b":2}]');
});
