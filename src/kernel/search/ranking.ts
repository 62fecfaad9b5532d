import type { Summary } from "../rows/catalog.js";
import { actionOf, givesMany } from "./actions.js";
import type { Fields } from "./bm25.js";
import type { Query } from "./query.js";
import { isNumber, termsOf } from "./terms.js";

/** The `$1 =` and `(integer, optional)` that nearly every row has. */
const ARGS_NOTATION = /\$\d+|\((?:(?:string|integer|number|boolean|array|object|optional)(?:, )?)+\)/g;
/** What the importers write in every row, and a path's placeholders, which the arguments repeat. */
const IMPORTED_NOTATION = /\bCalls (?=\S+ [(/])|DIR_GET has the whole description\.|\{\w+\}/g;
/** The digest that tells imported keys apart. */
const DIGEST = /_(?=[A-F]*\d)[\dA-F]{6}$/;

export function fieldsOf({ key, what, whenToUse, provider, ontology }: Summary, args: string): Fields {
  return [
    key.replace(DIGEST, ""),
    what,
    whenToUse.replace(IMPORTED_NOTATION, ""),
    args.replace(ARGS_NOTATION, ""),
    `${provider} ${ontology}`,
  ];
}

const TIER = { core: 1.03, standard: 1, deep: 0.93 };
const TEST_STATE = { green: 1.05, untested: 1, red: 0.9 };
const DEPRECATED = 0.8;
const SAYS_DEPRECATED = /^\W*deprecated\b/i;
/** The server's own rows are described in everyday words, so they match requests that are not about the server. */
const OWN_ROW = 0.75;

export const weightOfProvider = (provider: string): number => (provider === "grammar" ? OWN_ROW : 1);

/** What a row is worth before any query. It settles close matches and overturns no clear one. */
export function priorOf({ provider, tier, test_state, what, whenToUse }: Summary): number {
  const isDeprecated = SAYS_DEPRECATED.test(what) || SAYS_DEPRECATED.test(whenToUse);
  return TIER[tier] * TEST_STATE[test_state] * (isDeprecated ? DEPRECATED : 1) * weightOfProvider(provider);
}

const WHOLE_NAME = 0.8;
/** A long message holds verbs, and the words of many names, by chance. */
const IN_CHAT = 0.5;
const WHOLE_WHAT = 0.2;
const ADJACENT = 0.15;
const SAME_ACTION = 0.2;
const SAME_NUMBER = 0.1;
const SAME_FORM = 0.4;
const NAMED_PROVIDER = 0.2;

/** Reranks a row by a factor of 1 or more for what a bag of words cannot see. */
export function rerankerFor({
  concepts,
  words,
  action,
  wantsMany,
  isShort,
}: Query): (row: Summary) => number {
  const trust = isShort ? 1 : IN_CHAT;
  const places = new Map<string, number>();
  const asked = new Map<string, number>();
  for (const [place, concept] of concepts.entries()) {
    const most = Math.max(...concept.values());
    for (const [term, weight] of concept) {
      if (weight / most <= (asked.get(term) ?? 0)) continue;
      asked.set(term, weight / most);
      places.set(term, place);
    }
  }
  const shareAsked = (terms: string[]): number =>
    terms.reduce((sum, term) => sum + (asked.get(term) ?? 0), 0) / Math.max(terms.length, 1);
  const hasPair = (terms: string[]): boolean =>
    terms.some((term, at) => places.get(terms[at + 1] ?? "") === (places.get(term) ?? Number.NaN) + 1);
  const typed = [...new Set(words)];
  /** Stems hide the difference between `order` and `orders`, or `general` and `generate`. */
  const shareAsTyped = (text: string): number => {
    const held = text.toLowerCase().split(/[\W_]+/);
    return typed.filter((word) => held.includes(word)).length / Math.max(typed.length, 1);
  };

  return (row) => {
    const provider = termsOf(row.provider);
    const name = termsOf(row.key.replace(DIGEST, "")).filter(
      (term) => !provider.includes(term) && !isNumber(term),
    );
    const what = termsOf(row.what);
    const isSameAction = action !== undefined && action === actionOf(row);
    return (
      1 +
      // The plainer operation has fewer words that nobody asked for.
      WHOLE_NAME * trust * shareAsked(name) +
      WHOLE_WHAT * shareAsked(what) +
      NAMED_PROVIDER * shareAsked(provider) +
      (hasPair(name) || hasPair(what) ? ADJACENT : 0) +
      SAME_FORM * shareAsTyped(`${row.key} ${row.what}`) +
      (isSameAction ? SAME_ACTION * trust : 0) +
      (isShort && isSameAction && action === "read" && wantsMany === givesMany(row) ? SAME_NUMBER : 0)
    );
  };
}
