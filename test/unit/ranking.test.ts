import fc from "fast-check";
import { expect, test } from "vitest";
import { SearchIndex } from "../../src/kernel/search/index.js";
import { byRuns } from "../../src/kernel/search/terms.js";

const row = (key, what, more = {}) => ({
  ...{ key, what, whenToUse: "", args: "", provider: "farm", ontology: "general" },
  ...{ effect: "write", tier: "standard", test_state: "untested", ...more },
});
const all = () => true;

function indexOf(rows) {
  const index = new SearchIndex();
  for (const each of rows) index.set(each, each.args);
  return index;
}
const find = (rows, q) =>
  indexOf(rows)
    .search(q, 5, all)
    .map(({ key }) => key);

const FARM = [
  row("FARM_DELETE_TRACTOR", "Delete a tractor."),
  row("FARM_CREATE_TRACTOR", "Create a tractor."),
  row("FARM_CREATE_TRACTOR_PART_NOTE", "Create a note on a tractor's part."),
  row("FARM_TRACTORS", "Tractors.", { effect: "read" }),
  row("FARM_GREENHOUSE", "Air the greenhouse."),
  row("FARM_BALES", "Weigh hay bales."),
  row("ORCHARD_BALES", "Weigh hay bales.", { provider: "orchard" }),
  row("FARM_ADD_FENCE", "Add a fence."),
  row("FARM_REMOVE_FENCE", "Remove a fence."),
  row("FARM_ORDER", "Order."),
  row("FARM_PURCHASE_ORDER", "Purchase order."),
  row("FARM_A", "Tank water."),
  row("FARM_B", "Water tank."),
];

test.each([
  ["a synonym", "erase tractor", "FARM_DELETE_TRACTOR"],
  ["a verb for reading", "show tractor", "FARM_TRACTORS"],
  ["the plainer operation", "new tractor", "FARM_CREATE_TRACTOR"],
  ["an undoing", "unfence", "FARM_REMOVE_FENCE"],
  ["a doing again", "reair", "FARM_GREENHOUSE"],
  ["a verb apart from its particle", "take the tractor down", "FARM_DELETE_TRACTOR"],
  ["a synonym of two words", "po", "FARM_PURCHASE_ORDER"],
  ["a typo", "grenehouse", "FARM_GREENHOUSE"],
  ["a typo in the ending", "weighnig", "FARM_BALES"],
  ["a prefix", "greenh", "FARM_GREENHOUSE"],
  ["a split compound", "green house", "FARM_GREENHOUSE"],
  ["a joined compound", "haybales", "FARM_BALES"],
  ["a provider", "orchard hay", "ORCHARD_BALES"],
  ["adjacent words", "water tank", "FARM_B"],
  ["an exact key", "farm_a", "FARM_A"],
  ["no match", "submarine", undefined],
])("%s: %s", (_, q, key) => expect(find(FARM, q)[0]).toBe(key));

const SILOS = [
  row("A", "Silo.", { whenToUse: "Calls PUT /silo/{id} (Farm)." }),
  row("B", "Silo.", { effect: "read", whenToUse: "Calls GET /silos/{id} (Farm)." }),
  row("C", "Silo.", { effect: "read", whenToUse: "Calls GET /silos (Farm)." }),
];

test.each([
  ["silo", "B"],
  ["is the silo full", "B"],
  ["silos", "C"],
  ["every silo", "C"],
  ["fumigate the silo", "A"],
  ["provision silo", "A"],
  ["lock silo", "A"],
  ["uploaded silos", "C"],
  ["silo list", "C"],
])("questions and nouns ask to read, and plurals for a collection: %s", (q, key) =>
  expect(find(SILOS, q)[0]).toBe(key),
);

test("an API's operation is not favoured for having a path, and a short path beats a long one", () => {
  const at = (key, path) => row(key, "Sow.", { whenToUse: `Calls POST ${path} (Farm).` });
  expect(find([at("X", "/barns/{id}/seed"), at("Y", "/v2/{barns}/{id}/seed")], "seed")).toEqual(["Y", "X"]);
  const tool = row("SEED", "Sow.", { whenToUse: "Post seed (Farm)." });
  expect(find([at("Z_SEED", "/seed"), tool], "seed")).toEqual(["SEED", "Z_SEED"]);
});

test("a word as typed beats another with its stem", () => {
  expect(find([row("X", "Generate."), row("Y", "General.")], "general")).toEqual(["Y", "X"]);
});

test("a date finds the row that takes one", () => {
  const rows = [row("X", "Shear.", { args: "$1 = flock" }), row("Y", "Shear.", { args: "$1 = date" })];
  for (const day of ["2031-04-02", "Friday", "2 April"]) expect(find(rows, `shear on ${day}`)[0]).toBe("Y");
});

test("remembered runs are those of a plain split", () => {
  const split = byRuns((run) => [run]);
  // `Aa` and `BB` share a slot, and the long pieces outgrow the slots and the usual buffer.
  const piece = fc.constantFrom(
    "Aa",
    "BB",
    "7",
    " ",
    "_",
    "\0",
    "é",
    "票",
    "🐑",
    "x".repeat(41),
    "票 ".repeat(5000),
  );
  fc.assert(
    fc.property(fc.array(piece), (pieces) => {
      const text = pieces.join("");
      expect(split(text).join()).toBe(
        text
          .split(/[ _\0]/)
          .filter(Boolean)
          .join(),
      );
    }),
    { seed: 10 },
  );
});

test.each([{ tier: "deep" }, { test_state: "red" }, { whenToUse: "Deprecated." }])(
  "%o comes second",
  (more) => {
    expect(find([row("X", "Plough.", more), row("Y", "Plough.")], "plough")).toEqual(["Y", "X"]);
  },
);

test("filler counts for little in a chat message", () => {
  const message = "hello, my uncle left three muddy fields near town and somebody must plough";
  expect(find([row("X", "Hello."), row("Y", "Plough.")], message)).toEqual(["Y", "X"]);
});

test("any sets and deletes rank as a fresh index does, and a limit only cuts the list", () => {
  const words = fc.constantFrom("add", "create", "barn", "barnyard", "yard", "tractor", "tracter", "tra");
  const text = fc.array(words, { maxLength: 5 }).map((list) => list.join(" "));
  const change = fc.tuple(fc.nat(260), fc.option(fc.tuple(text, text), { freq: 3 }));
  fc.assert(
    fc.property(fc.array(change, { maxLength: 600, size: "max" }), text, (changes, q) => {
      const rowOf = ([id, [what, args]]) => row(`R${id}`, what, { args });
      const changed = new SearchIndex();
      for (const each of changes)
        each[1] ? changed.set(rowOf(each), each[1][1]) : changed.delete(`R${each[0]}`);
      const left = [...new Map(changes)].filter(([, texts]) => texts).reverse();
      const fresh = indexOf(left.map(rowOf)).search(q, Number.POSITIVE_INFINITY, all);
      expect(changed.search(q, Number.POSITIVE_INFINITY, all)).toEqual(fresh);
      expect(changed.search(q, 3, all)).toEqual(fresh.slice(0, 3));
    }),
    { seed: 10 },
  );
});
