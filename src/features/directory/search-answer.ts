import type { Summary } from "../../kernel/rows/catalog.js";
import type { Row } from "../../kernel/rows/row.js";
import { estimateTokens } from "../../util/token-estimate.js";

/** Enough to choose a row and call it. */
export type Hit = Pick<Summary, "key" | "what" | "effect" | "test_state"> & {
  when_to_use: string;
  args: string;
  ex: string;
  needs?: string[];
};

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

export function hitOf({ key, what, whenToUse, effect, test_state }: Summary, row: Row): Hit {
  return { key, what, when_to_use: whenToUse, ...row.usage(), effect, test_state };
}

/** Shortens the hits until they leave room for `more`, which then takes as many of the next rows as fit. */
export function answerWithinBudget([best, ...others]: Hit[], next: Summary[], limit: number): SearchAnswer {
  const budget = BUDGET.answer + BUDGET.extraHit * Math.max(0, limit - DEFAULT_HITS);
  const priced = <View>(view: View): Priced<View> => {
    const text = JSON.stringify(view);
    return { view, cost: text.length > MOST_CHARS_IN_TOKEN * budget ? budget + 1 : estimateTokens(text) };
  };
  const mentions = next.map(({ key, what }) => priced({ key, what: clipped(what, BUDGET.what) }));
  const room = budget - Math.min(costOf(mentions), BUDGET.mentions);
  const later = others.map(priced);

  let first = best ? [priced(best)] : [];
  for (const form of best ? FORMS : []) {
    // The best hit keeps its share of prose, and loses what a call needs only if the others have nothing left.
    const most = KEEPS_CALLABLE.includes(form)
      ? Math.max(BUDGET.firstHit, room - costOf(later))
      : room - costOf(others.map(withoutArguments).map(priced));
    if (costOf(first) <= most) break;
    first = [priced(form(best as Hit))];
  }
  for (const form of FORMS)
    for (let at = others.length - 1; at >= 0 && costOf(first) + costOf(later) > room; at--)
      later[at] = priced(form(others[at] as Hit));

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

const ENTRY_START = / (?=\$\d+ = |and \d+ more, optional: )/;
const ENTRY =
  /^(?<head>\$\d+ = (?<name>\S+)(?: \((?<notes>[^()]{0,160})\))?)(?: - .*?(?<choices> One of .*)?|\.)?$/s;
const UNLISTED = /^and \d+ more, optional: /;
const SEE_MORE = "DIR_GET has more.";

/** `bare` is the entry without its description. One that is written in some other way stays whole. */
function entriesOf(args: string): { whole: string; bare: string; optional?: string }[] {
  return args.split(ENTRY_START).map((whole) => {
    if (UNLISTED.test(whole)) return { whole, bare: whole, optional: whole.replace(UNLISTED, "") };
    const { head = whole, name, notes = "", choices = "" } = ENTRY.exec(whole)?.groups ?? {};
    return {
      whole,
      bare: head + choices,
      optional: /\b(?:optional|default)\b/.test(notes) ? name : undefined,
    };
  });
}

function withArgs(hit: Hit, entries: string[]): Hit {
  const args = entries.join(" ");
  return { ...hit, args: args.length + SEE_MORE.length < hit.args.length ? `${args} ${SEE_MORE}` : hit.args };
}

const withoutOptionalProse = (hit: Hit): Hit =>
  withArgs(
    hit,
    entriesOf(hit.args).map(({ whole, bare, optional }) => (optional ? bare : whole)),
  );

const withoutProse = (hit: Hit): Hit =>
  withArgs(
    {
      ...hit,
      what: clipped(hit.what, 2 * BUDGET.what),
      when_to_use: clipped(hit.when_to_use, BUDGET.whenToUse),
    },
    entriesOf(hit.args).map(({ bare }) => bare),
  );

function withRequiredOnly(hit: Hit): Hit {
  const entries = entriesOf(hit.args);
  const required = entries.filter(({ optional }) => !optional).map(({ bare }) => bare);
  const names = entries.flatMap(({ optional }) => optional ?? []).join(", ");
  return withArgs(
    { ...hit, what: clipped(hit.what, BUDGET.what), when_to_use: "" },
    names ? [...required, `Optional: ${clipped(`${names.replace(/\.$/, "")}.`, BUDGET.names)}`] : required,
  );
}

/** Part of an example would be a wrong call. */
const withoutExample = (hit: Hit): Hit => ({ ...withRequiredOnly(hit), ex: "" });

const withoutArguments = (hit: Hit): Hit => ({
  ...withoutExample(hit),
  args: SEE_MORE,
  ...(hit.needs && { needs: hit.needs.slice(0, 1) }),
});

const KEEPS_CALLABLE = [withoutOptionalProse, withoutProse, withRequiredOnly];
/** Each says less than the one before. */
const FORMS = [...KEEPS_CALLABLE, withoutExample, withoutArguments];
