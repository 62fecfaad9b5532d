import { risk } from "../metering/meter.js";

/** Where something was found: the index of its first character, and of the one after its last. */
export type Span<Found> = { start: number; end: number; found: Found };

export interface Search<Found> {
  /** Finds what is wanted in a text as it stands. */
  find(text: string): Span<Found>[];
  /** The length of the shortest text that is worth looking for inside base64 or hex. */
  shortest: number;
}

/** How many encodings may be laid over one another, as in base64 of percent-encoded JSON. */
const MOST_LAYERS = 5;

/** Percent, backslash and HTML escapes; then what only pads a text: line breaks, and the zeros of UTF-16. */
const ESCAPE =
  /%([\da-f]{2})|\\(?:u([\da-f]{4})|x([\da-f]{2})|([nrt"'/\\]))|&(?:#x([\da-f]{1,6})|#(\d{1,7})|([a-z]{2,6}));|[\r\n][ \t]*|\0+/gi;
const NEXT_ESCAPE = new RegExp(ESCAPE);
const NAMED: Record<string, string> = {
  n: "\n",
  r: "\r",
  t: "\t",
  amp: "&",
  lt: "<",
  gt: ">",
  quot: '"',
  apos: "'",
  sol: "/",
  bsol: "\\",
  plus: "+",
  equals: "=",
  lowbar: "_",
  period: ".",
  comma: ",",
  colon: ":",
  semi: ";",
  commat: "@",
  excl: "!",
  quest: "?",
  num: "#",
  dollar: "$",
  percnt: "%",
  ast: "*",
};

// Each spells out its least length and then a star, which V8 matches without a stack however long the run is.
const BASE64 = { run: /[\w+/-]{8}[\w+/-]*/g, name: "base64", bits: 6, group: 4, filler: "////" } as const;
const HEX = { run: /[\da-f]{12}[\da-f]*/gi, name: "hex", bits: 4, group: 2, filler: "ff" } as const;
const PRINTABLE = /[\0\t\n\r -~]{8}[\0\t\n\r -~]*/g;

function unescapedOne([whole = "", percent, unit, byte, letter, hex, decimal, name]: (
  | string
  | undefined
)[]): string {
  risk(4);
  const digits = percent ?? unit ?? byte ?? hex;
  const code = digits ? Number.parseInt(digits, 16) : decimal && Number(decimal);
  if (typeof code === "number") return String.fromCodePoint(Math.min(code, 0x10ffff));
  if (name) return NAMED[name.toLowerCase()] ?? whole;
  return NAMED[letter ?? ""] ?? letter ?? "";
}

/** The text with one layer of escapes undone. A percent escape gives its byte as a Latin-1 character. */
export function unescaped(text: string): string {
  // `replace` would find and keep every match before the first was counted.
  const parts: string[] = [];
  let from = 0;
  for (let match = escapeFrom(text, 0); match; match = escapeFrom(text, from)) {
    parts.push(text.slice(from, match.index), unescapedOne(match));
    from = match.index + match[0].length;
  }
  return parts.join("") + text.slice(from);
}

function escapeFrom(text: string, index: number): RegExpExecArray | null {
  NEXT_ESCAPE.lastIndex = index;
  return NEXT_ESCAPE.exec(text);
}

/** Searches a text, and all that it reads as once its escapes, base64 and hex are decoded, in any order. */
export function findEncoded<Found>(text: string, search: Search<Found>, layers = MOST_LAYERS): Span<Found>[] {
  risk(10 + text.length / 8);
  const asItStands = search.find(text);
  if (layers === 0) return asItStands;
  const plainer = unescaped(text);
  if (plainer !== text)
    return asItStands.concat(beforeUnescaping(text, findEncoded(plainer, search, layers - 1)));
  return asItStands.concat(...[BASE64, HEX].map((radix) => findInRadix(text, radix, search, layers - 1)));
}

/** The same for bytes, given as Latin-1. Only their stretches of text can hold a further encoding. */
export function findInBytes<Found>(
  bytes: string,
  search: Search<Found>,
  layers = MOST_LAYERS,
): Span<Found>[] {
  const stretches = (bytes: string): Span<Found>[] => findEncoded(bytes, search, layers);
  return search.find(bytes).concat(findInRuns(bytes, PRINTABLE, search.shortest, "\xff", stretches));
}

function findInRadix<Found>(
  text: string,
  { run, name, bits, group, filler }: typeof BASE64 | typeof HEX,
  search: Search<Found>,
  layers: number,
): Span<Found>[] {
  // Other characters may stand right before the encoded ones, so every alignment is tried.
  return findInRuns(text, run, (search.shortest * 8) / bits, filler, (digits) =>
    Array.from({ length: group }, (_, skipped) =>
      findInBytes(Buffer.from(digits.slice(skipped), name).toString("latin1"), search, layers).map(
        ({ start, end, found }) => ({
          start: skipped + Math.floor((start * 8) / bits),
          end: skipped + Math.ceil((end * 8) / bits),
          found,
        }),
      ),
    ).flat(),
  );
}

/** Nearly always there is nothing to find, and one search of all the runs together shows that quickest. */
function findInRuns<Found>(
  text: string,
  pattern: RegExp,
  shortest: number,
  filler: string,
  find: (run: string) => Span<Found>[],
): Span<Found>[] {
  risk(text.length / 8);
  const runs: { run: string; index: number }[] = [];
  for (const { 0: run, index } of text.matchAll(pattern)) {
    risk(4);
    if (run.length >= shortest) runs.push({ run, index });
  }
  if (runs.length > 1 && find(runs.map(({ run }) => run).join(filler)).length === 0) return [];
  return runs.flatMap(({ run, index }) =>
    find(run).map(({ start, end, found }) => ({ start: index + start, end: index + end, found })),
  );
}

/** Moves spans of the unescaped text to the characters of `text` that they came from. */
function beforeUnescaping<Found>(text: string, spans: Span<Found>[]): Span<Found>[] {
  if (spans.length === 0) return spans;
  const [starts, ends] = [new Uint32Array(text.length), new Uint32Array(text.length)];
  let [from, to] = [0, 0];
  const copyUpTo = (index: number): void => {
    for (; from < index; from++, to++) [starts[to], ends[to]] = [from, from + 1];
  };
  for (const match of text.matchAll(ESCAPE)) {
    copyUpTo(match.index);
    from += match[0].length;
    for (let left = unescapedOne(match).length; left > 0; left--, to++)
      [starts[to], ends[to]] = [match.index, from];
  }
  copyUpTo(text.length);
  return spans.map(({ start, end, found }) => ({
    start: starts[start] ?? 0,
    end: ends[end - 1] ?? 0,
    found,
  }));
}
