import { SHORTEST_PREFIX, type Vocabulary } from "./postings.js";
import { stemOf } from "./terms.js";

const ALPHABET = [..."abcdefghijklmnopqrstuvwxyz"];
const MAY_BE_MISSPELT = /^[a-z]{5,20}$/;
const MOST_GUESSES = 4;
const SHORTEST_PART = 3;

function commonest(terms: string[], vocabulary: Vocabulary): string[] {
  return [...new Set(terms.filter((term) => vocabulary.count(term) > 0))]
    .sort((a, b) => vocabulary.count(b) - vocabulary.count(a) || (a < b ? -1 : 1))
    .slice(0, MOST_GUESSES);
}

/** Known terms that go on from the prefix. */
export const completionsOf = (prefix: string, vocabulary: Vocabulary): string[] =>
  prefix.length < SHORTEST_PREFIX ? [] : commonest(vocabulary.startingWith(prefix), vocabulary);

/** Known terms one slip away: a letter dropped, added, changed or swapped. The first letter is trusted. */
export function correctionsOf(word: string, vocabulary: Vocabulary): string[] {
  if (!MAY_BE_MISSPELT.test(word)) return [];
  const ofStem = commonest(slipsOf(stemOf(word)), vocabulary).filter((term) => term.length > 3);
  if (ofStem.length > 0) return ofStem;
  // A slip in the ending hides the stem. Stemming is slow, so it is kept for guesses that start as a known term does.
  const roots = vocabulary.startingWith(word.slice(0, SHORTEST_PREFIX)).map((term) => term.slice(0, -1));
  const likely = slipsOf(word).filter((slip) => roots.some((root) => slip.startsWith(root)));
  return commonest(likely.map(stemOf), vocabulary);
}

function slipsOf(word: string): string[] {
  const slips: string[] = [];
  for (let at = 1; at <= word.length; at++) {
    const [head, tail, rest] = [word.slice(0, at), word.slice(at), word.slice(at + 1)];
    slips.push(head + rest, head + rest.charAt(0) + tail.charAt(0) + rest.slice(1));
    for (const letter of ALPHABET) slips.push(head + letter + tail, head + letter + rest);
  }
  return slips;
}

/** The two known terms that were run together, as in `pricelist`, or none. */
export function partsOf(word: string, vocabulary: Vocabulary): string[] {
  for (let at = word.length - SHORTEST_PART; at >= SHORTEST_PART; at--) {
    const parts = [word.slice(0, at), word.slice(at)].map(stemOf);
    if (parts.every((part) => vocabulary.count(part) > 0)) return parts;
  }
  return [];
}
