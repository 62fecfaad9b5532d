// What a token's holder is offered. The rows themselves refuse the rest, so this only keeps a page honest.
import { html, raw } from "hono/html";
import { GrammarError } from "../../kernel/errors.js";
import type { Content } from "./layout.js";
import type { Guarded, PageContext, Pages } from "./page.js";

type Needs = Guarded<unknown>["needs"];

// A screen holds only markup that the server wrote, and none of these elements nests, so a pattern finds each whole.
// Rendered Markdown must never come through here: its attributes can hold a bare `>`.
const BUTTON = /<button [^>]*?data-needs="(\w+)".*?<\/button>/gs;
const FORM = /<form [^>]*?data-action="([^"]+)".*?<\/form>/gs;
const MENU = /<nav .*?<\/nav>/gs;
const LINK = /<a ([^>]*?)href="([^"]*)"[^>]*>(.*?)<\/a>/gs;
const EMPTY_CARD =
  /<section class="card"><header>(?:(?!<\/header>).)*<\/header>(?:<\/?div[^>]*>|\s)*<\/section>/gs;

const EMPTY_FOLD = /<details><summary>[^<]*<\/summary><\/details>/g;

async function replaced(
  text: string,
  pattern: RegExp,
  replace: (match: RegExpMatchArray) => Promise<string>,
): Promise<string> {
  const replacements = (await Promise.all([...text.matchAll(pattern)].map(replace))).values();
  return text.replace(pattern, () => replacements.next().value ?? "");
}

export async function meets(context: PageContext, needs: Needs, param = context.param): Promise<boolean> {
  if (context.kind === "owner") return true;
  if (!needs) return false;
  const keys = needs.map((need) => (need.startsWith(":") ? param(need.slice(1)) : need));
  return (await Promise.all(keys.map(context.mayCall))).every(Boolean);
}

export const notSignedIn = (): GrammarError =>
  new GrammarError(
    "unauthorized",
    "You are not signed in.",
    "Sign in from another tab, and send this again.",
  );

export async function requireReach(context: PageContext, { needs }: Guarded<unknown>): Promise<void> {
  if (await meets(context, needs)) return;
  if (context.kind === "anonymous") throw notSignedIn();
  throw new GrammarError(
    "scope_mismatch",
    `You are ${context.inSession ? "signed in as" : "acting as"} ${context.name}, whose token does not reach this.`,
    "If you need it, ask whoever gave you the token.",
  );
}

/** For `catch`, on a part of a page: one that reads beyond the viewer's reach is left out. */
export function ifOutOfReach(error: unknown): undefined {
  if (error instanceof GrammarError && error.code === "scope_mismatch") return undefined;
  throw error;
}

/** Whether the viewer may open the screen at this path. One outside the console is anyone's to ask for. */
export async function opens(context: PageContext, features: Pages[], address: string): Promise<boolean> {
  const [path = ""] = address.split(/[?#]/);
  const start = `${context.root}/console/`;
  if (!`${path}/`.startsWith(start)) return true;
  const given = path.slice(start.length).split("/");
  for (const [route, { needs }] of features.flatMap(({ screens }) => Object.entries(screens))) {
    const parts = route.slice(1).split("/");
    if (
      parts.length === given.length &&
      parts.every((part, at) => part.startsWith(":") || part === given[at])
    )
      return meets(context, needs, (name) => given[parts.indexOf(`:${name}`)] ?? "");
  }
  return false;
}

/**
 * Takes out each form, button, tab and menu entry that leads to what the viewer does not reach, and any card that is
 * left empty. A link among other words stays as words.
 */
export async function withinReach(
  context: PageContext,
  features: Pages[],
  content: Content,
): Promise<Content> {
  if (context.kind !== "token") return content;
  const withoutLinks = (text: string, isMenu: boolean): Promise<string> =>
    replaced(text, LINK, async ([whole, attributes = "", address = "", label]) => {
      if (await opens(context, features, address)) return whole;
      return isMenu || /class="(?:button|shortcut)/.test(attributes)
        ? ""
        : `<span ${attributes}>${label}</span>`;
    });
  let text = String(await html`${content}`);
  text = await replaced(text, BUTTON, async ([whole, key = ""]) =>
    (await context.mayCall(key)) ? whole : "",
  );
  text = await replaced(text, FORM, async ([whole, name = ""]) => {
    const needs = features.flatMap(
      ({ actions, publicActions }) => actions?.[name] ?? publicActions?.[name] ?? [],
    )[0]?.needs;
    return whole.includes("<button") && (await meets(context, needs)) ? whole : "";
  });
  text = await replaced(text, MENU, ([whole]) => withoutLinks(whole, true));
  return raw((await withoutLinks(text, false)).replace(EMPTY_FOLD, "").replace(EMPTY_CARD, ""));
}
