// A server that stays in one client may be here from another. A broad token must not get round the first one's rules.
import { isDeepStrictEqual } from "node:util";
import { GrammarError } from "../../../kernel/errors.js";
import type { Json } from "../../../kernel/json.js";
import { offerOf } from "../../../kernel/syntax/mcp-offers.js";
import type { Found } from "../find.js";
import { providerWord } from "../naming.js";
import { looseIdentifyingFields } from "../sameness.js";
import {
  type Access,
  ANY_OTHER,
  decisionOn,
  exceptTerm,
  rowTerm,
  specialRuleOn,
  type Tool,
} from "./access.js";
import type { Rulebook } from "./rule.js";

export type Restrictions = Omit<Access, "allowed">;

/** Whether a scope reaches servers that it does not name. */
export const isBroad = (scope: string[]): boolean =>
  scope.some((term) => !/^(?:provider|rows?|except|article):/i.test(term));

function addressOf(server: object | Json): Json {
  const { httpUrl, url = httpUrl, command, args } = looseIdentifyingFields(server);
  return url ?? [command ?? [], args ?? []].flat();
}

/** An entry that is switched off has not been read in full, so a like name is enough. */
export const isEntryOf = (
  { entry, converted }: Found,
  { name, server }: { name: string; server: object | Json },
): boolean =>
  providerWord(entry.name) === name ||
  isDeepStrictEqual(addressOf(converted?.server ?? entry.value), addressOf(server));

/** What the entry's client denies and asks about, as terms for the provider's rows. */
export function restrictionsOf(
  item: Found,
  readBook: () => Rulebook,
  provider: string,
  listed: Tool[],
): Restrictions {
  const everything = { scope: [`except:provider:${provider}`], approve: [] };
  const tools = listed.filter(({ name }) => !offerOf(name));
  const every = [...tools, ANY_OTHER];
  try {
    const book = readBook();
    const decided = (decision: string, among = tools): Tool[] =>
      among.filter((tool) => decisionOn(item, book, tool) === decision);
    const isOff = item.isOff || book.offIn(item.entry) || decided("deny", every).length === every.length;
    if (isOff || specialRuleOn(item, book, every)) return everything;
    return { scope: decided("deny").map(exceptTerm), approve: decided("ask").map(rowTerm) };
  } catch (error) {
    // A file that cannot be read may forbid something.
    if (error instanceof GrammarError) return everything;
    throw error;
  }
}
