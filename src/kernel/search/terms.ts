import { stemmer } from "stemmer";

const SLOTS = 2 ** 16;
const LONGEST_REMEMBERED = 40;
const USUAL_TEXT_BYTES = 16 * 1024;
/** 1 for a byte of an ASCII letter or digit, or of any character beyond ASCII. */
const IN_RUN = Uint8Array.from({ length: 256 }, (_, byte) =>
  Number(byte > 127 || /[a-z\d]/i.test(String.fromCharCode(byte))),
);

const encoder = new TextEncoder();
const decoder = new TextDecoder();

/**
 * Does `text.split(ASCII punctuation and spaces).flatMap(read)`, and remembers what `read` gave. A directory repeats
 * the same few thousand runs, and finding them by their bytes is much quicker than making a string of each.
 */
export function byRuns(read: (run: string) => string[]): (text: string) => string[] {
  const slots = new Array<{ run: number[]; terms: string[] } | undefined>(SLOTS).fill(undefined);
  const usual = new Uint8Array(USUAL_TEXT_BYTES);

  function termsAt(bytes: Uint8Array, start: number, end: number, slot: number): string[] {
    const known = slots[slot];
    if (known?.run.length === end - start) {
      let at = start;
      while (at < end && bytes[at] === known.run[at - start]) at++;
      if (at === end) return known.terms;
    }
    const run = bytes.subarray(start, end);
    const terms = read(decoder.decode(run));
    if (run.length <= LONGEST_REMEMBERED) slots[slot] = { run: [...run], terms };
    return terms;
  }

  return (text) => {
    const mostBytes = 3 * text.length + 1;
    const bytes = mostBytes <= usual.length ? usual : new Uint8Array(mostBytes);
    const { written } = encoder.encodeInto(text, bytes);
    bytes[written] = 0;
    const terms: string[] = [];
    for (let at = 0, start = 0, slot = 0; at <= written; at++) {
      const byte = bytes[at] as number;
      if (IN_RUN[byte] === 1) {
        slot = (slot * 31 + byte) & (SLOTS - 1);
        continue;
      }
      if (at > start) for (const term of termsAt(bytes, start, at, slot)) terms.push(term);
      start = at + 1;
      slot = 0;
    }
    return terms;
  };
}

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
