/** A tokenizer seldom joins characters of two kinds. This is the most that a token usually holds of each. */
const CHARS_IN_TOKEN = {
  small: 5,
  capital: 3.5,
  digit: 3,
  mark: 2,
  space: 8,
  alphabet: 2,
  other: 1,
  rare: 0.5,
};

type Kind = keyof typeof CHARS_IN_TOKEN;

const KINDS: [Kind, RegExp][] = [
  ["small", /[a-z]/],
  ["capital", /[A-Z]/],
  ["digit", /\d/],
  ["space", / /],
  ["mark", /[!-~]/],
  // Greek, Cyrillic, Hebrew, Arabic, the scripts of India, and Thai.
  ["alphabet", /[\u0370-\u052f\u05d0-\u06ff\u0900-\u0e7f]/],
];
/** By UTF-16 unit. Those beyond it are `rare`, and may cost a token for each of their bytes. */
const KIND_OF = Array.from(
  { length: 0x1000 },
  (_, unit) => KINDS.find(([, pattern]) => pattern.test(String.fromCharCode(unit)))?.[0] ?? "other",
);
const kindAt = (text: string, at: number): Kind => KIND_OF[text.charCodeAt(at)] ?? "rare";

/** Spellings that English rarely has. Each breaks a word into one more token. */
const UNUSUAL = /[jqzkJQZK]|[b-df-hj-np-tv-z]{4}|aa|ii|uu/g;

/** How many tokens a model is likely to be charged for a text. It errs high: by about a fifth for English. */
export function estimateTokens(text: string): number {
  let tokens = text.match(UNUSUAL)?.length ?? 0;
  for (let start = 0, end = 1; start < text.length; start = end++) {
    // A word's token holds the space or underscore before it, and its capital.
    const isLead = text[start] === " " || text[start] === "_";
    if (isLead && end < text.length && kindAt(text, end) !== "digit") end++;
    if (kindAt(text, end - 1) === "capital" && end < text.length && kindAt(text, end) === "small") end++;
    const kind = kindAt(text, end - 1);
    while (end < text.length && kindAt(text, end) === kind) end++;
    const share = (end - start) / CHARS_IN_TOKEN[kind];
    tokens += kind === "digit" ? Math.ceil(share) : Math.max(1, share);
  }
  return tokens;
}
