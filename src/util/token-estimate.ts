/** A tokenizer seldom joins characters of two kinds. `chars` is how many of one kind a token is taken to hold. */
const KINDS = [
  { pattern: /[a-z]/, chars: 5 },
  { pattern: /[A-Z]/, chars: 3.5 },
  { pattern: /\d/, chars: 3 },
  { pattern: / /, chars: 8 },
  { pattern: /[!-~]/, chars: 2 },
  // Greek, Cyrillic, Hebrew, Arabic, the scripts of India, and Thai.
  { pattern: /[\u0370-\u052f\u05d0-\u06ff\u0900-\u0e7f]/, chars: 2 },
  { pattern: /[^\u1000-\uffff]/, chars: 1 },
  // Any other may cost a token for each of its bytes.
  { pattern: /./s, chars: 0.5 },
];
const [SMALL, CAPITAL, DIGIT] = [0, 1, 2];
const LAST_LISTED = 0x1000;
const KIND_OF = Uint8Array.from({ length: LAST_LISTED + 1 }, (_, unit) =>
  KINDS.findIndex(({ pattern }) => pattern.test(String.fromCharCode(unit))),
);
const TOKENS_IN_CHAR = KINDS.map(({ chars }) => 1 / chars);
const [SPACE, UNDERSCORE] = [32, 95];

/** -1 past the end. */
const kindAt = (text: string, at: number): number =>
  at < text.length ? (KIND_OF[Math.min(text.charCodeAt(at), LAST_LISTED)] as number) : -1;

/** Spellings that English rarely has. Each breaks a word into one more token. */
const UNUSUAL = /[jqzkJQZK]|[b-df-hj-np-tv-z]{4}|aa|ii|uu/g;

/** How many tokens a model is likely to be charged for a text. It errs high: by about a fifth for English. */
export function estimateTokens(text: string): number {
  let tokens = text.match(UNUSUAL)?.length ?? 0;
  for (let start = 0, end = 1; start < text.length; start = end++) {
    // A word's token holds the space or underscore before it, and its capital.
    const first = text.charCodeAt(start);
    if ((first === SPACE || first === UNDERSCORE) && end < text.length && kindAt(text, end) !== DIGIT) end++;
    if (kindAt(text, end - 1) === CAPITAL && kindAt(text, end) === SMALL) end++;
    const kind = kindAt(text, end - 1);
    while (kindAt(text, end) === kind) end++;
    const share = (end - start) * (TOKENS_IN_CHAR[kind] as number);
    tokens += kind === DIGIT ? Math.ceil(share) : Math.max(1, share);
  }
  return tokens;
}
