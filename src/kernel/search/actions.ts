import type { Summary } from "../rows/catalog.js";
import { synonymsOf } from "./synonyms.js";
import { isStopWord, stemOf, termsOf } from "./terms.js";

/** The verbs that people and APIs use for each HTTP method. */
const VERBS = {
  read: "get list retrieve fetch read show view see find search look lookup check inspect download info who what which",
  create: "create add new make send post register upload invite submit generate start",
  update: "update edit modify change rename set patch replace adjust move",
  delete: "delete remove erase destroy drop purge revoke cancel clear wipe discard kick prune",
};

/** `write` is any of the last three. */
export type Action = keyof typeof VERBS | "write";

const BY_VERB = new Map(
  Object.entries(VERBS).flatMap(([action, verbs]) =>
    verbs.split(" ").map((verb) => [stemOf(verb), action as Action] as const),
  ),
);

export const isVerb = (term: string): boolean => BY_VERB.has(term);

/** What the first known verb among the stems asks for. */
export const actionIn = (terms: string[]): Action | undefined => BY_VERB.get(terms.find(isVerb) ?? "");

const QUESTION =
  /^(?:am|is|are|was|were|does|did|has|how (?:many|much|long|often)|when|where|why|who|what|which)\b/;
/** What follows a verb, and seldom a noun. */
const AFTER_A_VERB = /^(?:an?|the|my|our|this|that|some\w*|me|up|down|off|out|back)$/;
const IN_AN_ORDER = /^(?:an?|the|to|into|onto|on|from|with|as|up|down|off|out)$/;
/** Verbs that change something, in no one of the three ways. */
const CHANGES = new Set(
  termsOf(`accept activate answer apply approve archive assign attach authorize ban block book buy cancel capture close
    complete confirm connect convert copy deactivate decline deny deploy detach dial disable disconnect enable end execute
    finish follow forward grant halt hide import install join kill leave lock merge mute pause pay pin publish pull push
    react reboot refund reject release reply reset resize restart restore restrict resume retry reverse rotate run save
    scale schedule share sign snooze stop subscribe suspend sync tag terminate transcribe transfer translate turn upgrade`),
);
const UNDOING = /^un(?!der|i)(?=[a-z]{3})/;
/** `uploaded` and `invites` name things, and ask for nothing to be done. */
const INFLECTED = /(?:[^e]ed|.{3}ing|[^su]s)$/;
const PARTICLES = ["up", "down", "off", "out", "away", "back"];

/** The verb that a word such as `unpin` undoes, if it has that form. */
export const undoneBy = (word: string): string | undefined =>
  UNDOING.test(word) && !INFLECTED.test(word) ? stemOf(word.replace(UNDOING, "")) : undefined;

/** The synonyms of the phrase that starts at a word. A first word's particle may come later: `take it down`. */
export function synonymsOfPhrase(stems: string[], at: number): string[] {
  const particles =
    at === 0
      ? stems.filter(
          (stem, place) => PARTICLES.includes(stem) || (place === stems.length - 1 && stem === "on"),
        )
      : [];
  return [stems[at + 1], ...particles].flatMap((next) => synonymsOf(`${stems[at]} ${next}`));
}

/** A question asks to read, and so does a bare noun phrase. An order starts with its verb, or a synonym of one. */
export function actionAsked(words: string[], stems: string[]): Action | undefined {
  if (QUESTION.test(words.join(" "))) return "read";
  const named = actionIn(stems.filter((_, at) => !INFLECTED.test(words[at] as string)));
  const start = words.findIndex((word) => !isStopWord(word));
  const [first, stem] = [words[start], stems[start]];
  if (!first || !stem || INFLECTED.test(first)) return named ?? "read";
  const ofPhrase = synonymsOfPhrase(stems, start);
  const leading = actionIn(ofPhrase.length > 0 ? ofPhrase : [stem, ...synonymsOf(stem)]);
  if (leading) return leading;
  if (AFTER_A_VERB.test(words[start + 1] ?? "") || undoneBy(first)) return "write";
  // Many of these verbs are nouns too, as in `pull requests`.
  if (CHANGES.has(stem)) return named ?? (PLURAL.test(words.at(-1) as string) ? undefined : "write");
  return named ?? (words.some((word) => IN_AN_ORDER.test(word)) ? undefined : "read");
}

const PLURAL = /^(?:all|every|list)$|[^siu]s$/;
const LISTING_WORD = /(?:^|[_ ])(?:list|all|search)(?:e?s)?(?:[_ ]|$)/i;
const COLLECTION_PATH = /\bCalls GET \S+s(?:\.json)? /;

export const asksForMany = (words: string[]): boolean =>
  words.some((word) => PLURAL.test(word) && !isStopWord(word));

export const givesMany = ({ key, what, whenToUse }: Summary): boolean =>
  LISTING_WORD.test(`${key} ${what.split(" ", 1)[0]}`) || COLLECTION_PATH.test(whenToUse);

/** `write` is also the effect of a tool that says nothing of itself, so there the row's own verb decides. */
export function actionOf({ effect, key, what }: Summary): Action | undefined {
  if (effect === "read") return "read";
  return (
    actionIn([...termsOf(key), ...termsOf(what).slice(0, 1)]) ??
    (effect === "destructive" ? "delete" : undefined)
  );
}
