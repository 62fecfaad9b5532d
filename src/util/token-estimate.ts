/** Greek to Thai: the scripts of which a tokenizer usually takes two letters or more at a time. */
const ALPHABETS = String.raw`\u0370-\u052f\u05d0-\u06ff\u0900-\u0e7f`;
/** What a tokenizer seldom joins: a word, capitals, three digits, JSON's separators, two marks, or a character. */
const PIECE = new RegExp(
  String.raw` ?[A-Z]?[a-z]+|[ _]?[A-Z]+|\d{1,3}|"[:,]"|"\},\{"| ?[!-/:-@[-\x60{-~]{1,2}| ?[${ALPHABETS}]{1,2}|[^]`,
  "gu",
);
/** Spellings that English rarely has. Words that hold them break into more tokens. */
const UNUSUAL = /[^aeiou\W\d_]{4}|[jqzk]|aa|ii|uu/gi;
const LETTERS_IN_TOKEN = 5;
const CAPITALS_IN_TOKEN = 3.5;

function tokensIn(piece: string): number {
  const last = piece.at(-1) as string;
  if (last >= "a" && last <= "z") return Math.max(1, piece.length / LETTERS_IN_TOKEN);
  if (last >= "A" && last <= "Z") return Math.max(1, piece.length / CAPITALS_IN_TOKEN);
  // A rare character costs up to a token for each of its bytes.
  return last < "\u1000" ? 1 : 1 + piece.length;
}

/** How many tokens a model is likely to be charged for a text. It errs high: by about a fifth for English. */
export function estimateTokens(text: string): number {
  let tokens = text.match(UNUSUAL)?.length ?? 0;
  for (const piece of text.match(PIECE) ?? []) tokens += tokensIn(piece);
  return tokens;
}
