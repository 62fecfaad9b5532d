import {
  type Action,
  actionAsked,
  actionIn,
  asksForMany,
  isVerb,
  synonymsOfPhrase,
  undoneBy,
} from "./actions.js";
import type { Bm25, Concept } from "./bm25.js";
import { synonymsOf } from "./synonyms.js";
import { isNumber, isStopWord, stemOf, termsOf, wordsOf } from "./terms.js";
import { SHORTEST_PREFIX, type Vocabulary } from "./vocabulary.js";

/** The weights of a synonym, a corrected spelling and a longer form, beside 1 for the word that was typed. */
const SYNONYM = 0.7;
const SYNONYM_IN_CHAT = 0.45;
/** When no row has the word itself, or two words together lead to it. */
const SURE_SYNONYM = 0.9;
/** For each word of a synonym that has two. */
const HALF_SYNONYM = 0.8;
const GUESS = 0.7;
const RELATIVE = 0.7;
const NUMBER_WEIGHT = 0.15;
/** APIs differ more in their verbs than in their nouns. */
const VERB_WEIGHT = 0.7;
/** Past this many words a query is a chat message, whose unknown words are names and values, not typos. */
const SHORT_QUERY = 8;
/** In a sentence that speaks of its writer or reader, stop words count towards that length. */
const PERSONAL = /^(?:i|me|you|please)$/;
const MOST_GUESSED_WORDS = 3;
/** Reranking gives each a bit of one integer. */
const MOST_CONCEPTS = 32;
const SHORTEST_ROOT = 5;
const REMOVE = stemOf("remove");

export interface Query {
  concepts: Concept[];
  /** As typed, in lower case and without stop words. */
  words: string[];
  action?: Action;
  wantsMany?: boolean;
  isShort: boolean;
}

/** The query's own stems and no others. */
export function literalQuery(text: string, index: Bm25): Query {
  const concepts = [...new Set(termsOf(text))].map((term) => new Map([[term, index.rarity(term)]]));
  return { concepts: heaviestConcepts(concepts, index), words: [], isShort: false };
}

/** Each word of the query with all that may stand for it in a row. */
export function interpretQuery(text: string, index: Bm25): Query {
  const { vocabulary } = index;
  const words = wordsOf(withDatesNamed(text));
  const stems = words.map(stemOf);
  const typed = wordsOf(text).filter((word) => !isStopWord(word));
  const isShort = (words.some((word) => PERSONAL.test(word)) ? words : typed).length <= SHORT_QUERY;
  const concepts = new Map<string, Concept>();
  const [synonym, sureSynonym] = isShort ? [SYNONYM, SURE_SYNONYM] : [SYNONYM_IN_CHAT, SYNONYM_IN_CHAT];
  const seen = new Set<string>();
  let guesses = isShort ? MOST_GUESSED_WORDS : 0;

  /** Adds alternatives for a stem. A rare synonym of a common word is weighted as the common word. */
  const offer = (stem: string, terms: string[], worth: number): void => {
    const concept = concepts.get(stem) ?? new Map<string, number>();
    concepts.set(stem, concept);
    for (const term of terms) {
      const [first = "", second] = term.split(" ");
      if (second !== undefined) {
        offer(stem, [first], worth * HALF_SYNONYM);
        offer(second, [second], worth * HALF_SYNONYM);
      } else if (vocabulary.count(term) > 0) {
        const weight = worth * weightOfStem(stem, isShort) * Math.min(index.rarity(term), index.rarity(stem));
        concept.set(term, Math.max(weight, concept.get(term) ?? 0));
      }
    }
  };

  for (const [at, word] of words.entries()) {
    if (isStopWord(word)) continue;
    const stem = stems[at] as string;
    offer(stem, [stem], 1);
    // Each word of a phrase leads to the phrase's synonyms.
    offer(stem, [...synonymsOf(`${stems[at - 1]} ${stem}`), ...synonymsOfPhrase(stems, at)], sureSynonym);
    const joined = stemOf(word + (words[at + 1] ?? ""));
    if (joined !== stem && vocabulary.count(joined) > 0) offer(joined, [joined], 1);
    if (seen.has(stem)) continue;
    seen.add(stem);
    const isKnown = vocabulary.count(stem) > 0;
    offer(stem, synonymsOf(stem), isKnown ? synonym : sureSynonym);
    if (stem.length >= SHORTEST_ROOT) offer(stem, completionsOf(stem, vocabulary), RELATIVE);
    const undone = isShort && at === 0 ? undoneBy(word) : undefined;
    if (undone && vocabulary.count(undone) > 0) {
      offer(stem, [undone], GUESS);
      offer(REMOVE, synonymsOf(REMOVE), GUESS);
      continue;
    }
    if (isKnown || synonymsOf(stem).length > 0 || guesses-- <= 0) continue;
    const meant = guessesFor(word, vocabulary);
    offer(stem, meant, GUESS);
    if (meant.length === 0) for (const part of partsOf(word, vocabulary)) offer(part, [part], GUESS);
  }
  return {
    concepts: heaviestConcepts([...concepts.values()], index),
    words: typed,
    action: isShort ? actionAsked(words, stems) : actionIn(stems),
    wantsMany: asksForMany(words),
    isShort,
  };
}

function weightOfStem(stem: string, isShort: boolean): number {
  if (isNumber(stem)) return NUMBER_WEIGHT;
  if (!isShort) return weightInChat(stem);
  return isVerb(stem) ? VERB_WEIGHT : 1;
}

/** Bounds the work of a long query. Those that stay keep their order. */
function heaviestConcepts(concepts: Concept[], { vocabulary }: Bm25): Concept[] {
  const known = concepts.filter((concept) => [...concept.keys()].some((term) => vocabulary.count(term) > 0));
  const weightOf = (concept: Concept): number => Math.max(...concept.values());
  const kept = new Set(known.toSorted((a, b) => weightOf(b) - weightOf(a)).slice(0, MOST_CONCEPTS));
  return known.filter((concept) => kept.has(concept));
}

const FILLER_WEIGHT = 0.15;
const FILLER = new Set(
  termsOf(`hi hello hey thanks thank kindly need like help know tell give let just really also very much more try able
    wonder looking interested possible sure maybe good great way thing something anything am m d ll ve re t don
    not no all up out here now today going use using provide assist specific currently`),
);

/** Words that any message may hold. Few rows do, so their rarity in the directory overrates them. */
const EVERYDAY_WEIGHT = 0.75;
const EVERYDAY = new Set(
  termsOf(`information detail data result option available include relate base different various particular certain
    several many most other each every both such only even well too again still ever never always often
    first last next new old best better top high low big small long little few own same right
    go come take see think feel say ask work put keep mean seem find get make show look check
    time day week month year people person part kind type lot bit number case point fact example
    additional especially preferably actually before after during between through over under within without
    around while because since until whether however regarding one two three four five six seven eight nine ten
    he she him her his request comprehensive relevant popular`),
);

/** What a stem of a chat message is worth. */
function weightInChat(stem: string): number {
  if (FILLER.has(stem)) return FILLER_WEIGHT;
  return EVERYDAY.has(stem) ? EVERYDAY_WEIGHT : 1;
}

const MONTHS =
  "January|February|March|April|May(?! I\\b)|June|July|August|September|October|November|December";
const DAYS = "(?:[Mm]on|[Tt]ues|[Ww]ednes|[Tt]hurs|[Ff]ri|[Ss]atur|[Ss]un)day|[Tt]omorrow";
const DATE = new RegExp(String.raw`\b(?:\d{4}[-./]\d\d?[-./]\d\d?|${MONTHS}|${DAYS})\b`, "g");

/** A row says that it takes a date, and never which. */
const withDatesNamed = (text: string): string => text.replace(DATE, "$& date");

const ALPHABET = [..."abcdefghijklmnopqrstuvwxyz"];
const MAY_BE_MISSPELT = /^[a-z]{5,20}$/;
const MOST_GUESSES = 4;
const SHORTEST_PART = 3;

function commonest(terms: string[], vocabulary: Vocabulary): string[] {
  return [...new Set(terms.filter((term) => vocabulary.count(term) > 0))]
    .sort((a, b) => vocabulary.count(b) - vocabulary.count(a) || (a < b ? -1 : 1))
    .slice(0, MOST_GUESSES);
}

/** What an unknown word may be: the start of a term, a slip, or a term after `re`, as in `reindex`. */
function guessesFor(word: string, vocabulary: Vocabulary): string[] {
  const completions = completionsOf(word, vocabulary);
  if (completions.length > 0) return completions;
  const repeated = /^re[a-z]{3}/.test(word) ? [stemOf(word.slice(2))] : [];
  return [...correctionsOf(word, vocabulary), ...commonest(repeated, vocabulary)];
}

/** Known terms that go on from the prefix. */
const completionsOf = (prefix: string, vocabulary: Vocabulary): string[] =>
  prefix.length < SHORTEST_PREFIX ? [] : commonest(vocabulary.startingWith(prefix), vocabulary);

/** Known terms one edit away: a letter dropped, added, changed or swapped. The first letter is trusted. */
function correctionsOf(word: string, vocabulary: Vocabulary): string[] {
  if (!MAY_BE_MISSPELT.test(word)) return [];
  const ofStem = commonest(editsOf(stemOf(word)), vocabulary).filter((term) => term.length > 3);
  if (ofStem.length > 0) return ofStem;
  // A typo in the ending hides the stem. Stemming is slow, so it is kept for guesses that start as a known term does.
  const roots = vocabulary.startingWith(word.slice(0, SHORTEST_PREFIX)).map((term) => term.slice(0, -1));
  const likely = editsOf(word).filter((edit) => roots.some((root) => edit.startsWith(root)));
  return commonest(likely.map(stemOf), vocabulary);
}

function editsOf(word: string): string[] {
  const edits: string[] = [];
  for (let at = 1; at <= word.length; at++) {
    const [head, tail, rest] = [word.slice(0, at), word.slice(at), word.slice(at + 1)];
    edits.push(head + rest, head + rest.charAt(0) + tail.charAt(0) + rest.slice(1));
    for (const letter of ALPHABET) edits.push(head + letter + tail, head + letter + rest);
  }
  return edits;
}

/** The two known terms that were run together, as in `pricelist`, or none. */
function partsOf(word: string, vocabulary: Vocabulary): string[] {
  for (let at = word.length - SHORTEST_PART; at >= SHORTEST_PART; at--) {
    const parts = [word.slice(0, at), word.slice(at)].map(stemOf);
    if (parts.every((part) => vocabulary.count(part) > 0)) return parts;
  }
  return [];
}
