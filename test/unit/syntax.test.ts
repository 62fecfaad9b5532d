import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { GrammarError } from "../../src/kernel/errors.js";
import { schemaOfArgs } from "../../src/kernel/syntax/args-line.js";
import { joinBody, splitBody } from "../../src/kernel/syntax/body.js";
import { parseDocBlock } from "../../src/kernel/syntax/doc-block.js";
import { parsePlan } from "../../src/kernel/syntax/plan.js";
import { formatTag, scanTags } from "../../src/kernel/syntax/tags.js";
import { fillJson, parseJsonTemplate } from "../../src/kernel/syntax/template.js";

fc.configureGlobal({ seed: 20_261_225, numRuns: 500 });

const PIECES = [
  "|",
  "\\",
  "[K]",
  "[/K]",
  "[\\/K]",
  "[REPLY]",
  "`",
  "```",
  "\n",
  '"',
  "$1",
  "$$",
  "$A",
  "{",
  "}",
  "[",
  "]",
  "(",
  ")",
  " = ",
  "# ARGS:",
  "a",
  " ",
  "\0",
];
const awkward = fc.array(fc.constantFrom(...PIECES), { maxLength: 20 }).map((pieces) => pieces.join(""));

describe("a body", () => {
  test.each([
    ["a|b|c", 2, ["a", "b|c"]],
    ["SELECT 'a' || 'b'", 1, ["SELECT 'a' || 'b'"]],
    ["a\\|b\\\\|c\\|d", 2, ["a|b\\", "c\\|d"]],
    ["C:\\dir|x", 3, ["C:\\dir", "x"]],
    ["||c", 3, ["", "", "c"]],
    ["", 2, []],
  ])("%j for %i arguments is %j", (body, count, pieces) => {
    expect(splitBody(body, count)).toEqual(pieces);
  });

  test("carries any values", () => {
    fc.assert(
      fc.property(fc.array(awkward, { minLength: 2, maxLength: 5 }), (values) => {
        expect(splitBody(joinBody(values, values.length), values.length)).toEqual(values);
      }),
    );
  });
});

describe("tags", () => {
  test("carry any body", () => {
    fc.assert(
      fc.property(awkward, (body) => {
        expect(scanTags(`Before ${formatTag("K", body)} after`, 5).tags).toEqual([
          { key: "K", body, surplusCloser: false },
        ]);
      }),
    );
  });

  test.each([
    ["a lone backtick", "it`s [K]x[/K]", 1],
    ["backticks in two paragraphs", "a ` b\n\n[K]x[/K] `", 1],
    ["a closed fence before", "```js\ncode\n```\n[K]x[/K]", 1],
    ["triple backticks on one line", "```code``` [K]x[/K]", 1],
    ["a double-backtick span", "`` ` [K]x[/K] ``", 0],
    ["a tilde fence with CRLF", "~~~\r\n[K]x[/K]\r\n~~~\r\n", 0],
    ["a longer fence around a shorter", "````\n```\n[K]x[/K]\n```\n````", 0],
    ["a fence in a list", "- ```\n  [K]x[/K]\n  ```", 0],
    ["an unclosed fence", "```\n[K]x[/K]", 0],
    ["an unclosed reply", "[REPLY] [K]x[/K]", 0],
  ])("with %s: %j runs %i", (_name, text, count) => {
    expect(scanTags(text, 5).tags).toHaveLength(count);
  });
});

test.each([
  ["$1 = the full SQL SELECT.", { arg1: "string" }, ["arg1"]],
  [
    "$1 = city. $2 = days (integer, optional) - costs $5 a day.",
    { city: "string", days: "integer" },
    ["city"],
  ],
  ["$1: city, $2: zip", { city: "string", zip: "string" }, ["city", "zip"]],
  ["$1 city — where\n$2 tags (array, default [1, 2])", { city: "string", tags: "array" }, ["city"]],
  [
    "$1 = the mailing (list) name. $2 = the phone (number).",
    { arg1: "string", arg2: "string" },
    ["arg1", "arg2"],
  ],
  [
    "$1 = branch - which one (default branch if unsure). $2 = how many (integer, default 3).",
    { branch: "string", arg2: "integer" },
    ["branch"],
  ],
  ["none.", {}, []],
])("ARGS %j", (args, types, required) => {
  const schema = schemaOfArgs(args);
  expect(
    Object.fromEntries(Object.entries(schema.properties).map(([name, { type }]) => [name, type])),
  ).toEqual(types);
  expect(schema.required).toEqual(required);
});

test("no value changes a JSON template's structure", () => {
  const template = parseJsonTemplate('{"text": "<$1>", "value": $1}');
  fc.assert(
    fc.property(awkward, (value) => {
      expect(fillJson(template, () => value)).toEqual({ text: `<${value}>`, value });
    }),
  );
});

test("any text parses or is refused with our own error", () => {
  fc.assert(
    fc.property(awkward, (text) => {
      for (const parse of [
        () => parseDocBlock(text),
        () => schemaOfArgs(text),
        () => parsePlan({ type: "fn", target: "exec", auth: null }, { rest: text }),
        () => parsePlan({ type: "http", target: `POST http://x/${text}`, auth: null }, { rest: text }),
        () => parsePlan({ type: "http", target: "GET http://x/", auth: `headers:${text}` }, { rest: "" }),
      ]) {
        try {
          parse();
        } catch (error) {
          expect(error).toBeInstanceOf(GrammarError);
        }
      }
    }),
  );
});

test("a default in words is its value alone, and (path) counts only as a note", () => {
  const { properties } = schemaOfArgs(
    "$1 = sort - order (default is newest). $2 = file - its name (path) is kept. $3 = where it is (path).",
  );
  expect([properties.sort.default, properties.file["x-path"], properties.arg3["x-path"]]).toEqual([
    "newest",
    undefined,
    true,
  ]);
});
