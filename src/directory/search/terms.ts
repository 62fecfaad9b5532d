import { stemmer } from "stemmer";

const STOP_WORDS = new Set(
  `a about an and any are as at be been but by can could did do does for from had has have how i if in into is it its
   me my of on or our please s should so some someone than that the their them then there these they this those to
   us want wants was we were what when where which who will with would you your`.split(/\s+/),
);

/** Capitalised words, runs of capitals (with a plural s), numbers, and single characters of unspaced scripts. */
const WORD =
  /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}]|\p{Lu}{2,}s(?!\p{Ll})|\p{Lu}?\p{Ll}+|\p{Lu}+(?!\p{Ll})|\p{N}+|[\p{Lo}\p{Lm}\p{M}]+/gu;
const LONGEST_WORD = 40;

/** The stems of a text's words. `chat.postMessage` and `CHAT_POST_MESSAGE` give the same three. */
export function termsOf(text: string): string[] {
  const unaccented = text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .normalize("NFC");
  const terms: string[] = [];
  for (const run of unaccented.match(/[\p{L}\p{N}\p{M}]+/gu) ?? []) {
    const words = run.match(WORD) ?? [];
    // `GitHub` is also typed `github`.
    for (const word of words.length === 2 ? [...words, run] : words) {
      const lower = word.toLowerCase();
      if (!STOP_WORDS.has(lower) && lower.length <= LONGEST_WORD) terms.push(stemmer(lower));
    }
  }
  return terms;
}
