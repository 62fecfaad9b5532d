import { type Action, actionAsked, actionIn, asksForMany, isVerb } from "./actions.js";
import type { Bm25, Concept } from "./bm25.js";
import { withDatesNamed, worthInChat } from "./chat.js";
import { completionsOf, correctionsOf, partsOf } from "./spelling.js";
import { synonymsOf } from "./synonyms.js";
import { isNumber, isStopWord, stemOf, termsOf, wordsOf } from "./terms.js";

/** What a stand-in is worth beside the word that was typed. */
const SYNONYM = 0.55;
/** When no row has the word itself. */
const SOLE_SYNONYM = 0.9;
const GUESS = 0.7;
const RELATIVE = 0.7;
const NUMBER_WEIGHT = 0.15;
/** APIs differ more in their verbs than in their nouns. */
const VERB_WEIGHT = 0.7;
/** Past this many words a query is a chat message, whose unknown words are names and values, not slips. */
const SHORT_QUERY = 8;
const MOST_GUESSED_WORDS = 3;
const MOST_CONCEPTS = 32;
const SHORTEST_ROOT = 5;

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
  return { concepts: weightiest(concepts, index), words: [], isShort: false };
}

/** Each word of the query with all that may stand for it in a row. */
export function interpretQuery(text: string, index: Bm25): Query {
  const { vocabulary } = index;
  const words = wordsOf(withDatesNamed(text));
  const stems = words.map(stemOf);
  const typed = wordsOf(text).filter((word) => !isStopWord(word));
  const isShort = typed.length <= SHORT_QUERY;
  const concepts = new Map<string, Concept>();
  let guesses = isShort ? MOST_GUESSED_WORDS : 0;

  /** A rare stand-in for a common word says no more than the word did. */
  const offer = (stem: string, terms: string[], worth: number): void => {
    const concept = concepts.get(stem) ?? new Map<string, number>();
    concepts.set(stem, concept);
    for (const term of terms.filter((term) => vocabulary.count(term) > 0)) {
      const weight = worth * worthOf(stem, isShort) * Math.min(index.rarity(term), index.rarity(stem));
      concept.set(term, Math.max(weight, concept.get(term) ?? 0));
    }
  };

  for (const [at, word] of words.entries()) {
    if (isStopWord(word)) continue;
    const stem = stems[at] as string;
    const isRepeat = concepts.has(stem);
    offer(stem, [stem], 1);
    const next = words[at + 1];
    if (next) {
      offer(stem, synonymsOf(`${stem} ${stems[at + 1]}`), SYNONYM);
      const joined = stemOf(word + next);
      if (joined !== stem && vocabulary.count(joined) > 0) offer(joined, [joined], 1);
    }
    if (isRepeat) continue;
    offer(stem, synonymsOf(stem), isShort && vocabulary.count(stem) === 0 ? SOLE_SYNONYM : SYNONYM);
    if (stem.length >= SHORTEST_ROOT) offer(stem, completionsOf(stem, vocabulary), RELATIVE);
    if (vocabulary.count(stem) > 0 || synonymsOf(stem).length > 0 || guesses-- <= 0) continue;
    const completions = completionsOf(word, vocabulary);
    const meant = completions.length > 0 ? completions : correctionsOf(word, vocabulary);
    offer(stem, meant, GUESS);
    if (meant.length === 0) for (const part of partsOf(word, vocabulary)) offer(part, [part], GUESS);
  }
  return {
    concepts: weightiest([...concepts.values()], index),
    words: typed,
    action: isShort ? actionAsked(words, stems) : actionIn(stems),
    wantsMany: asksForMany(words),
    isShort,
  };
}

function worthOf(stem: string, isShort: boolean): number {
  if (isNumber(stem)) return NUMBER_WEIGHT;
  if (!isShort) return worthInChat(stem);
  return isVerb(stem) ? VERB_WEIGHT : 1;
}

/** Bounds the work of a long query. Those that stay keep their order. */
function weightiest(concepts: Concept[], { vocabulary }: Bm25): Concept[] {
  const known = concepts.filter((concept) => [...concept.keys()].some((term) => vocabulary.count(term) > 0));
  const weightOf = (concept: Concept): number => Math.max(...concept.values());
  const kept = new Set(known.toSorted((a, b) => weightOf(b) - weightOf(a)).slice(0, MOST_CONCEPTS));
  return known.filter((concept) => kept.has(concept));
}
