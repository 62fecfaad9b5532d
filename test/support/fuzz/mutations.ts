import fc from "fast-check";
import { stringifyJson } from "../../../src/kernel/json.js";

const SYMBOLS = [
  ..." \t\r\n\\\"'`$|()[]{}<>#:=,.-/&?!*%~;a1İ\0\ud800\ufeff😀",
  "__proto__",
  "constructor",
  "$0",
  "$99999999999",
];
const ODD_NAMES = ["__proto__", "constructor", "toString", "length", "$ref", "", "0", "a.b", "\0"];
const ODD_VALUES = [
  ...[null, true, false, 0, -1, 0.5, 2 ** 31, 1e308, 10n ** 30n, "", " ", "\0", "\ud800", "#", ...ODD_NAMES],
  ...[[], [[]], [null], [{}], [""], {}, { a: null }, JSON.parse('{"__proto__": {"polluted": true}}')],
  // Neither `String` nor `Number` can convert these.
  { toString: 1 },
  [{ toString: 1 }],
];

const place = fc.noBias(fc.nat(100_000));
const several = (change) => fc.array(change, { minLength: 1, maxLength: 4 });
/** A parser with a limit on length refuses the longer ones unread. */
const longChars = fc.constantFrom(1500, 9000, 90_000, 400_000, 400_000);

/** What a parser is given: text and bytes as they are, and any other sample as JSON. */
export const inputOf = (sample) =>
  typeof sample === "string" || sample instanceof Uint8Array ? sample : stringifyJson(sample);

function editsOf(texts) {
  const excerpt = fc
    .tuple(fc.constantFrom(...texts), place, fc.integer({ min: 1, max: 8 }))
    .map(([text, at, length]) => text.slice(at % text.length).slice(0, length));
  return fc.tuple(place, fc.nat(6), fc.oneof(fc.constantFrom(...SYMBOLS), excerpt, excerpt, fc.constant("")));
}

function edited(text, [at, removed, inserted]) {
  const start = at % (text.length + 1);
  return text.slice(0, start) + inserted + text.slice(start + removed);
}

const lengthened = (text, [at, removed, unit], chars) =>
  edited(text, [at, removed, unit.repeat(chars / (unit.length || 1))]);

const ofText = (sample, edit) => ({
  mutated: several(edit).map((edits) => edits.reduce(edited, sample)),
  long: fc.tuple(edit, longChars).map((run) => lengthened(sample, ...run)),
});

function ofBytes(sample) {
  const anywhere = fc.noBias(fc.nat(sample.length - 1));
  // A format says most about itself in its first bytes.
  const at = fc.oneof(anywhere, anywhere, fc.nat(Math.min(127, sample.length - 1)));
  const change = fc.tuple(at, fc.oneof(fc.constantFrom(0, 1, 128, 255), fc.nat(255)));
  const changed = (changes) => Object.assign(Buffer.from(sample), Object.fromEntries(changes));
  const inserted = ([start, byte], length) =>
    Buffer.concat([sample.subarray(0, start), Buffer.alloc(length, byte), sample.subarray(start)]);
  return {
    mutated: fc.oneof(
      { weight: 4, arbitrary: several(change).map(changed) },
      at.map((end) => sample.subarray(0, end)),
      change.map((each) => inserted(each, 1)),
    ),
    long: fc.tuple(change, longChars).map((run) => inserted(...run)),
  };
}

const isContainer = (value) => typeof value === "object" && value !== null;
const nodesOf = (value) => [value, ...(isContainer(value) ? Object.values(value).flatMap(nodesOf) : [])];

/** A copy in which one of the values that `fits`, at any depth, has been through `change`. */
function withChange(root, at, change, fits = () => true) {
  let left = at % nodesOf(root).filter(fits).length;
  function copy(value) {
    if (fits(value) && left-- === 0) return change(value);
    if (Array.isArray(value)) return value.map(copy);
    if (!isContainer(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, copy(inner)]));
  }
  return copy(root);
}

const isText = (value) => typeof value === "string";
const isTable = (value) => isContainer(value) && !Array.isArray(value);
const renamed = (rename, at) => (table) =>
  Object.fromEntries(
    Object.entries(table).map(([name, value], index, { length }) => [
      index === at % length ? rename(name) : name,
      value,
    ]),
  );

/** Changes of the structure, since most edits of the text would stop at the JSON parser. */
function ofJson(sample, edit) {
  const value = fc.oneof(fc.constantFrom(...ODD_VALUES), fc.constantFrom(undefined, ...nodesOf(sample)));
  const change = fc.oneof(
    { weight: 4, arbitrary: value.map((other) => [() => other]) },
    { weight: 2, arbitrary: edit.map((each) => [(text) => edited(text, each), isText]) },
    fc.constant([(inner) => [inner]]),
    fc.tuple(fc.constantFrom(...ODD_NAMES), place).map(([name, at]) => [renamed(() => name, at), isTable]),
    fc.tuple(edit, place).map(([each, at]) => [renamed((name) => edited(name, each), at), isTable]),
  );
  const changed = (root, [at, how]) => withChange(root, at, ...how);
  const MARK = "put it here";
  const around = (at, text) =>
    stringifyJson(withChange(sample, at, () => MARK)).replace(`"${MARK}"`, () => text);
  const nests = fc.constantFrom(["[", "]"], ['{"a":', "}"], ['{"items":', "}"]);
  return {
    mutated: several(fc.tuple(place, change)).map((changes) =>
      stringifyJson(changes.reduce(changed, sample)),
    ),
    long: fc.oneof(
      fc
        .tuple(place, edit, longChars)
        .map(([at, ...run]) =>
          stringifyJson(withChange(sample, at, (text) => lengthened(text, ...run), isText)),
        ),
      fc
        .tuple(place, nests, fc.constantFrom(50, 900, 3000, 20_000))
        .map(([at, [open, close], depth]) => around(at, `${open.repeat(depth)}1${close.repeat(depth)}`)),
      fc.tuple(place, longChars).map(([at, chars]) => {
        const many = (list) =>
          Array(Math.ceil(chars / stringifyJson(list).length))
            .fill(list)
            .flat();
        return stringifyJson(withChange(sample, at, many, Array.isArray));
      }),
    ),
  };
}

/** Inputs near the samples, and inputs with a long run of one thing. A sample's type decides how it is changed. */
export function mutationsOf(samples) {
  const kinds = samples.map((sample) => {
    if (sample instanceof Uint8Array) return ofBytes(sample);
    const edit = editsOf(samples.map(inputOf).filter(isText));
    return isText(sample) ? ofText(sample, edit) : ofJson(sample, edit);
  });
  return {
    mutated: fc.oneof(...kinds.map(({ mutated }) => mutated)),
    long: fc.oneof(...kinds.map(({ long }) => long)),
  };
}
