import type { Summary } from "../rows/catalog.js";
import type { Fields } from "./bm25.js";

/** The `$1 =` and `(integer, optional)` that nearly every row has. */
const ARGS_NOTATION = /\$\d+|\((?:(?:string|integer|number|boolean|array|object|optional)(?:, )?)+\)/g;
/** What the importers write in every row, and a path's placeholders, which the arguments repeat. */
const IMPORTED_NOTATION = /\bCalls (?=\S+ [(/])|DIR_GET has the whole description\.|\{\w+\}/g;
/** The digest that tells imported keys apart. */
const DIGEST = /_(?=[A-F]*\d)[\dA-F]{6}$/;

export const withoutDigest = (key: string): string => key.replace(DIGEST, "");

export function fieldsOf({ key, what, whenToUse, provider, ontology }: Summary, args: string): Fields {
  return [
    withoutDigest(key),
    what,
    whenToUse.replace(IMPORTED_NOTATION, ""),
    args.replace(ARGS_NOTATION, ""),
    `${provider} ${ontology}`,
  ];
}

const TIER = { core: 1.03, standard: 1, deep: 0.93 };
const TEST_STATE = { green: 1.05, untested: 1, red: 0.9 };
const DEPRECATED = 0.8;
/** The server's own rows are described in everyday words, so they match requests that are not about the server. */
const OWN_ROW = 0.75;

export const saysDeprecated = (text: string): boolean => /^\W*deprecated\b/i.test(text);

export const weightOfProvider = (provider: string): number => (provider === "grammar" ? OWN_ROW : 1);

/** What a row is worth before any query. It settles close matches and overturns no clear one. */
export function priorOf({ provider, tier, test_state, what, whenToUse }: Summary): number {
  const isDeprecated = saysDeprecated(what) || saysDeprecated(whenToUse);
  return TIER[tier] * TEST_STATE[test_state] * (isDeprecated ? DEPRECATED : 1) * weightOfProvider(provider);
}
