import { html } from "hono/html";
import { counted } from "../../util/wording.js";
import { type Question, requireAgreement } from "./agreement.js";
import type { Fields, PageContext } from "./page.js";
import { ifOutOfReach } from "./reach.js";

const MOST_NAMED = 100;

/** Rows as a question's items. They share one id, so that agreement is to the whole list and to no other. */
export function rowItems(id: string, keys: string[], total = keys.length): Question["items"] {
  const named = keys.slice(0, MOST_NAMED).map((key) => html`<span class="key">${key}</span>`);
  const rest = total > named.length ? [`and ${counted(total - named.length, "more row")}`] : [];
  return [...named, ...rest].map((label) => ({ id, label }));
}

interface Wording extends Omit<Question, "items"> {
  /** With this it asks even if nothing depends on it, and says this instead of the detail. */
  ifNone?: string;
  /** The button's words, if they differ when something does depend on it. */
  agreeIfAny?: string;
}

/** Names the rows that would stop working, and gives the `expected_dependents` that was agreed to. */
export async function agreeToDependents(
  context: PageContext,
  fields: Fields,
  used: { key: string } | { secret: string },
  { ifNone, agreeIfAny, ...question }: Wording,
): Promise<string | undefined> {
  const found = await context.read("DIR_DEPENDENTS", { ...used, limit: MOST_NAMED }).catch(ifOutOfReach);
  if (found && found.total > 0)
    requireAgreement(fields, {
      ...question,
      agree: agreeIfAny ?? question.agree,
      items: rowItems(found.hash, found.keys, found.total),
    });
  else if (ifNone) {
    const label = found ? ifNone : "Your token cannot see which rows depend on it.";
    requireAgreement(fields, { ...question, detail: undefined, items: [{ id: "none", label }] });
  }
  return found?.hash;
}
