import { stemmer } from "stemmer";
import { byRuns } from "./runs.js";

const STOP_WORDS = new Set(
  `a about an and any are as at be been but by can could did do does for from had has have how i if in into is it its
   me my of on or our please s should so some someone than that the their them then there these they this those to
   us want wants was we were what when where which who will with would you your`.split(/\s+/),
);

/** Capitalised words, runs of capitals (with a plural s), numbers, and single characters of unspaced scripts. */
const WORD =
  /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}]|\p{Lu}{2,}s(?!\p{Ll})|\p{Lu}?\p{Ll}+|\p{Lu}+(?!\p{Ll})|\p{N}+|[\p{Lo}\p{Lm}\p{M}]+/gu;
const LONGEST_WORD = 40;

const PLAIN_WORD = /^[A-Z]?[a-z]+$/;
const NOT_ASCII = /[^ -~\s]/;

function runsOf(text: string): string[] {
  if (!NOT_ASCII.test(text)) return text.match(/[A-Za-z0-9]+/g) ?? [];
  const unaccented = text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .normalize("NFC");
  return unaccented.match(/[\p{L}\p{N}\p{M}]+/gu) ?? [];
}

function wordsOfRun(run: string): string[] {
  const words = PLAIN_WORD.test(run) ? [run] : (run.match(WORD) ?? []);
  // `GitHub` is also typed `github`.
  return (words.length === 2 ? [...words, run] : words)
    .filter((word) => word.length <= LONGEST_WORD)
    .map((word) => word.toLowerCase());
}

export const isNumber = (word: string): boolean => /^\d+$/.test(word);

export const isStopWord = (word: string): boolean => STOP_WORDS.has(word);

/** Porter's stemmer would make `news` the same as `new`. */
export const stemOf = (word: string): string => (word === "news" ? word : stemmer(word));

/** A text's words in lower case, stop words included. */
export const wordsOf = (text: string): string[] => runsOf(text).flatMap(wordsOfRun);

/** The stems of a text's words. `chat.postMessage` and `CHAT_POST_MESSAGE` give the same three. */
export const termsOf = byRuns((run) =>
  wordsOf(run)
    .filter((word) => !isStopWord(word))
    .map(stemOf),
);
