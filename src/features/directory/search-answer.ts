import type { InputSchema } from "../../kernel/row.js";
import type { Summary } from "../../kernel/rows/catalog.js";
import type { Row } from "../../kernel/rows/row.js";
import { saysDeprecated } from "../../kernel/search/ranking.js";
import { estimateTokens } from "../../util/token-estimate.js";

/** Enough to choose a row and call it. */
export type Hit = Pick<Summary, "key" | "what" | "effect" | "test_state"> & {
  when_to_use: string;
  args: string;
  ex: string;
  needs?: string[];
};

/** A hit in full, with its row's schema. */
export type Match = { hit: Hit; schema: InputSchema };

/** Enough to choose a row. */
export type Mention = Pick<Summary, "key" | "what">;

export type SearchAnswer = { rows: Hit[]; more: Mention[] };

export const DEFAULT_HITS = 5;

/** A caller that asks for few hits wants a short answer. */
export const mentionsFor = (limit: number): number => 4 * Math.min(limit, DEFAULT_HITS);

/** In estimated tokens. The default answer and a door's envelope come to under 1,200 real ones. */
const BUDGET = {
  answer: 1170,
  firstHit: 360,
  extraHit: 200,
  mentions: 400,
  what: 24,
  whenToUse: 24,
  names: 30,
};
/** No text has more characters in a token, so a longer one need not be read to know that it is too long. */
const MOST_CHARS_IN_TOKEN = 6;

export function matchOf(summary: Summary, row: Row, needs: Pick<Hit, "needs">): Match {
  const { key, what, whenToUse, effect, test_state } = summary;
  const hit = { key, what, when_to_use: whenToUse, ...row.usage(), effect, test_state, ...needs };
  return { hit, schema: row.definition.input_schema };
}

/** Shortens the hits until they leave room for `more`, which then takes as many of the next rows as fit. */
export function answerWithinBudget([best, ...others]: Match[], next: Summary[], limit: number): SearchAnswer {
  const budget = BUDGET.answer + BUDGET.extraHit * Math.max(0, limit - DEFAULT_HITS);
  const priced = <View>(view: View): Priced<View> => {
    const text = JSON.stringify(view);
    return { view, cost: text.length > MOST_CHARS_IN_TOKEN * budget ? budget + 1 : estimateTokens(text) };
  };
  const mentions = next.map(({ key, what }) => priced({ key, what: clipped(what, BUDGET.what) }));
  const room = budget - Math.min(costOf(mentions), BUDGET.mentions);
  const later = others.map(({ hit }) => priced(hit));

  let first = best ? [priced(best.hit)] : [];
  for (const form of best ? FORMS : []) {
    // The best hit keeps its share of prose, and loses what a call needs only if the others have nothing left.
    const most = KEEPS_CALLABLE.includes(form)
      ? Math.max(BUDGET.firstHit, room - costOf(later))
      : room - costOf(others.map(withoutArguments).map(priced));
    if (costOf(first) <= most) break;
    first = [priced(form(best as Match))];
  }
  for (const form of FORMS)
    for (let at = others.length - 1; at >= 0 && costOf(first) + costOf(later) > room; at--)
      later[at] = priced(form(others[at] as Match));

  const hits = [...first, ...later];
  let left = budget - costOf(hits);
  const more = mentions.filter(({ cost }) => {
    left -= cost;
    return left >= 0;
  });
  return { rows: hits.map(({ view }) => view), more: more.map(({ view }) => view) };
}

type Priced<View> = { view: View; cost: number };

const costOf = (parts: Priced<unknown>[]): number => parts.reduce((total, { cost }) => total + cost, 0);

/** The start of a text, cut between words if it has any. */
function clipped(text: string, tokens: number): string {
  let kept = text.slice(0, MOST_CHARS_IN_TOKEN * tokens);
  for (let cost = estimateTokens(kept); cost > tokens; cost = estimateTokens(kept))
    kept = kept.slice(0, Math.floor((kept.length * tokens) / cost));
  return kept === text ? text : `${kept.replace(/[\s,;:]+\S{0,20}$|[\ud800-\udbff]$/, "")}…`;
}

const ENTRY_START = / (?=\$\d+(?:\s?[=:]|[\s,])|and \d+ more, optional: )/;
const ENTRY =
  /^(?<head>\$\d+ = (?<label>\S+)(?: \((?<notes>[^()]{0,160})\))?)(?: - .*?(?<choices> One of .*)?|\.)?$/s;
const UNLISTED = /^and \d+ more, optional: /;
const SAYS_OPTIONAL = /\b(?:optional|defaults?)\b/i;
const SEE_MORE = "DIR_GET has more.";

/** ARGS as one text for each argument, in order, and then one for those that an import only names. */
function splitArgs(args: string): string[] {
  const texts: string[] = [];
  for (const piece of args.split(ENTRY_START)) {
    const position = texts.length + 1;
    // A price in a description, such as `$5`, starts no entry.
    const isNext =
      (piece[0] === "$" && Number.parseInt(piece.slice(1), 10) === position) || UNLISTED.test(piece);
    texts.push(isNext || position === 1 ? piece : `${texts.pop()} ${piece}`);
  }
  return texts;
}

/** `bare` is the entry without its description, and `optional` its name if it may be left out. */
type Entry = { whole: string; bare: string; optional?: string };

/** The schema says what is optional, since prose can mislead. An entry in an unknown form stays whole. */
function entriesOf({ hit, schema }: Match): Entry[] {
  const first = hit.args.search(/\$1\b/);
  if (first < 0) return [{ whole: hit.args, bare: hit.args }];
  const entries = splitArgs(hit.args.slice(first)).map((whole, at): Entry => {
    if (UNLISTED.test(whole)) return { whole, bare: whole, optional: whole.replace(UNLISTED, "") };
    const { head = whole, label = "", notes = "", choices = "" } = ENTRY.exec(whole)?.groups ?? {};
    const name = Object.hasOwn(schema.properties, label) ? label : schema["x-arg-order"][at];
    const optional = name && !schema.required?.includes(name) ? name : undefined;
    // Without its description, such an entry would read as required.
    const needsProse = optional && !SAYS_OPTIONAL.test(notes);
    return { whole, bare: needsProse ? whole : head + choices, optional };
  });
  const preface = hit.args.slice(0, first).trim();
  return preface ? [{ whole: preface, bare: preface }, ...entries] : entries;
}

function withArgs(hit: Hit, entries: string[]): Hit {
  const args = [...entries, SEE_MORE].join(" ");
  return args.length < hit.args.length ? { ...hit, args } : hit;
}

const withoutOptionalProse = (match: Match): Hit =>
  withArgs(
    match.hit,
    entriesOf(match).map(({ whole, bare, optional }) => (optional ? bare : whole)),
  );

function withoutProse(match: Match): Hit {
  const { hit } = match;
  return withArgs(
    {
      ...hit,
      what: clipped(hit.what, 2 * BUDGET.what),
      when_to_use: clipped(hit.when_to_use, BUDGET.whenToUse),
    },
    entriesOf(match).map(({ bare }) => bare),
  );
}

function withRequiredOnly(match: Match): Hit {
  const { hit } = match;
  const entries = entriesOf(match);
  const required = entries.filter(({ optional }) => !optional).map(({ bare }) => bare);
  const names = entries.flatMap(({ optional }) => optional ?? []).join(", ");
  return withArgs(
    {
      ...hit,
      what: clipped(hit.what, BUDGET.what),
      when_to_use: saysDeprecated(hit.when_to_use) ? "Deprecated." : "",
    },
    names ? [...required, `Optional: ${clipped(`${names.replace(/\.$/, "")}.`, BUDGET.names)}`] : required,
  );
}

/** Part of an example would be a wrong call. */
const withoutExample = (match: Match): Hit => ({ ...withRequiredOnly(match), ex: "" });

function withoutArguments(match: Match): Hit {
  const { args, needs } = match.hit;
  return withArgs({ ...withoutExample(match), args, ...(needs && { needs: needs.slice(0, 1) }) }, []);
}

const KEEPS_CALLABLE = [withoutOptionalProse, withoutProse, withRequiredOnly];
/** Each says less than the one before. */
const FORMS = [...KEEPS_CALLABLE, withoutExample, withoutArguments];
