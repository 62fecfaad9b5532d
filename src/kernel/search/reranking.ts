import type { Summary } from "../rows/catalog.js";
import { type Action, actionOf, givesMany, isVerb } from "./actions.js";
import type { Concept } from "./bm25.js";
import type { Query } from "./query.js";
import { weightOfProvider, withoutDigest } from "./ranking.js";
import { isNumber, termsOf } from "./terms.js";

/** What reranking reads of a row, whatever the query. */
export interface Profile {
  provider: string[];
  /** The key's terms, without the provider's. */
  name: string[];
  nouns: string[];
  what: string[];
  /** The fixed parts of an API operation's path. Other rows have their nouns here, so that they lose nothing. */
  path: string[];
  /** The key and WHAT unstemmed, in lower case and with a space on each side of every word. */
  spelling: string;
  action?: Action;
  givesMany: boolean;
  isOwn: boolean;
}

const PATH = /\bCalls [A-Z]+ (\/\S*)/;
const NOT_A_NAME = /\{[^{}]*\}|\bv?\d+\b|\.json$/g;

export function profileOf(row: Summary): Profile {
  const provider = termsOf(row.provider);
  const name = termsOf(withoutDigest(row.key)).filter((term) => !provider.includes(term) && !isNumber(term));
  const nouns = [...new Set(name)].filter((term) => !isVerb(term) && !/^[a-z]$/.test(term));
  const path = PATH.exec(row.whenToUse)?.[1];
  return {
    provider,
    name,
    nouns,
    what: termsOf(row.what),
    path: path ? termsOf(path.replace(NOT_A_NAME, "")) : nouns,
    spelling: ` ${row.key} ${row.what} `.toLowerCase().replace(/[\W_]+/g, " "),
    action: actionOf(row),
    givesMany: givesMany(row),
    isOwn: weightOfProvider(row.provider) < 1,
  };
}

/**
 * What each sign of a good match is worth, in a short query and in a chat message, which holds verbs and the words of
 * many names by chance. The signs are:
 *
 * - `plainName`: 1 / (1 + the key's nouns that were not asked for), which puts a resource before its parts.
 * - `name`, `what`, `provider`, `path`: the share of the key, WHAT, provider or API path that was asked for.
 * - `nouns`: the share of the query's nouns that the key, WHAT or provider holds.
 * - `asTyped`: the share of the query's words that the key or WHAT holds unstemmed.
 * - `adjacent`: 1 if the key or WHAT has two of the query's words side by side.
 * - `action`, `effect`: 1 if row and query agree on the verb's kind, and on reading or writing.
 * - `number`: 1 if both read, and agree on one item or many.
 * - `notOwn`: 1 unless the row is one of the server's own.
 *
 * To fit the weights again:
 *
 * 1. Label queries with their right rows, and keep half aside.
 * 2. For each query, take its best matches by words, each with its signs and the logarithm of its score.
 * 3. Fit a softmax over each query's matches that makes the right rows likeliest, with an L2 penalty of 1.5 on the
 *    signs.
 * 4. Divide each coefficient by that of the logarithm, and round to 0.05. None may be negative, or the order would
 *    depend on `limit`.
 */
const WEIGHTS = {
  short: {
    plainName: 0.55,
    name: 0,
    what: 0.4,
    path: 0.35,
    provider: 0.4,
    nouns: 0.4,
    adjacent: 0.05,
    asTyped: 0.55,
    action: 0.3,
    effect: 0.3,
    number: 0.25,
    notOwn: 0,
  },
  chat: {
    plainName: 0.15,
    name: 0.35,
    what: 0.35,
    path: 0,
    provider: 0.2,
    nouns: 0,
    adjacent: 0.15,
    asTyped: 0.25,
    action: 0.05,
    effect: 0,
    number: 0,
    notOwn: 0.2,
  },
};

/** Gives a factor of 1 or more for what a bag of words cannot see. Each sign is from 0 to 1. */
export function rerankerFor({
  concepts,
  words,
  action,
  wantsMany,
  isShort,
}: Query): (row: Profile) => number {
  const weights = isShort ? WEIGHTS.short : WEIGHTS.chat;
  const asked = askedTermsOf(concepts);
  const nouns = concepts.reduce(
    (bits, [first], place) => bits | (isVerb(first?.[0] ?? "") ? 0 : 1 << place),
    0,
  );
  const typed = [...new Set(words)].map((word) => ` ${word} `);
  const asksToRead = action === "read";

  return (row) => {
    const name = overlapOf(row.name, asked);
    const what = overlapOf(row.what, asked);
    const provider = overlapOf(row.provider, asked);
    const nounsInTitle = bitsIn(nouns & (name.places | what.places | provider.places));
    // Stems hide the difference between `order` and `orders`, or `general` and `generate`.
    const asTyped = typed.filter((word) => row.spelling.includes(word)).length;
    const reads = row.action === "read";
    return Math.exp(
      // The main operation on a resource has fewer words that nobody asked for than those on its parts.
      weights.plainName / (1 + row.nouns.length - overlapOf(row.nouns, asked).count) +
        weights.name * name.fit +
        weights.what * what.fit +
        weights.provider * provider.fit +
        (weights.path * overlapOf(row.path, asked).count) / (row.path.length || 1) +
        (weights.nouns * nounsInTitle) / (bitsIn(nouns) || 1) +
        (weights.asTyped * asTyped) / (typed.length || 1) +
        (name.hasPair || what.hasPair ? weights.adjacent : 0) +
        (action && action === row.action ? weights.action : 0) +
        (action && asksToRead === reads ? weights.effect : 0) +
        (asksToRead && reads && wantsMany === row.givesMany ? weights.number : 0) +
        // A chat message is seldom about the server.
        (row.isOwn ? 0 : weights.notOwn),
    );
  };
}

/** `place` is the query's word that a term stands for best, and `fit` how well. `places` has a bit for each of them. */
type Asked = Map<string, { place: number; fit: number; places: number }>;

function askedTermsOf(concepts: Concept[]): Asked {
  const asked: Asked = new Map();
  for (const [place, concept] of concepts.entries()) {
    const most = Math.max(...concept.values());
    for (const [term, weight] of concept) {
      const known = asked.get(term) ?? { place, fit: 0, places: 0 };
      const best = weight / most > known.fit ? { place, fit: weight / most } : known;
      asked.set(term, { place: best.place, fit: best.fit, places: known.places | (1 << place) });
    }
  }
  return asked;
}

/** How many of the terms were asked for, how well on average, for which words, and whether two follow as in the query. */
function overlapOf(terms: string[], asked: Asked) {
  const overlap = { count: 0, fit: 0, places: 0, hasPair: false };
  let previous = Number.NaN;
  for (const term of terms) {
    const match = asked.get(term);
    if (match) {
      overlap.count++;
      overlap.fit += match.fit / terms.length;
      overlap.places |= match.places;
      overlap.hasPair ||= match.place === previous + 1;
    }
    previous = match?.place ?? Number.NaN;
  }
  return overlap;
}

const bitsIn = (bits: number): number => (bits === 0 ? 0 : 1 + bitsIn(bits & (bits - 1)));
