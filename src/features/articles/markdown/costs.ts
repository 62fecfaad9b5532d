// What parsing costs, in the meter's steps. A host without threads relies on these to cut off slow text.
import type { Nodes } from "mdast";
import type { Construct, Effects, Extension, TokenizeContext } from "micromark-util-types";
import { isCounting, spend } from "../../../kernel/metering/meter.js";

const PER_TEXT = 1000;
const PER_CHARACTER = 2;
/** For each time that a character is read, since the parser may look far ahead and then go back. */
const PER_READING = 0.7;
const PER_TOKEN = 25;
/** To convert, sanitise and write out one element. */
const PER_ELEMENT = 150;
/** For each construct that is tried, at which the parser copies its stack. */
const PER_ATTEMPT = 5;
const LONG_RUN = /[*_]{8,}/g;

const counted = new WeakSet<Effects>();

/**
 * Matches nothing, and makes the tokenizer that tries it count from then on. A token costs more for each event
 * before it, since the parser looks back through those for an opening mark, and moves them to insert one.
 */
function counter(perEarlierEvent: (type: string, context: TokenizeContext) => number): Construct {
  return {
    partial: true,
    // So that plain text is not broken off for its sake.
    previous: () => false,
    tokenize(effects, _ok, nok) {
      if (counted.has(effects)) return nok;
      counted.add(effects);
      const { attempt, consume, enter } = effects;
      effects.attempt = (...args) => {
        spend(PER_ATTEMPT);
        return attempt(...args);
      };
      effects.consume = (code) => {
        spend(PER_READING);
        return consume(code);
      };
      effects.enter = (type, fields) => {
        spend(PER_TOKEN + this.events.length * perEarlierEvent(type, this));
        return enter(type, fields);
      };
      return nok;
    },
  };
}

const inText = counter(() => 1 / 8);
/** A construct under `null` is tried only when a character's own have failed. */
const atMarks = {
  null: inText,
  ...Object.fromEntries([..."\n!&*<[\\]_`~$hHwW"].map((mark) => [mark.charCodeAt(0), inText])),
};
const COUNTING: Extension = {
  // A lazy line is one that carries on a quote or an item without its mark.
  document: { null: counter((_type, { parser, now }) => (parser.lazy[now().line] ? 1 / 2 : 1 / 32)) },
  flowInitial: { null: counter((type) => (type === "setextHeadingLine" ? 1 / 3 : 1 / 256)) },
  string: atMarks,
  text: atMarks,
};

/** Pays for starting to parse a text, and gives the extensions that pay for the rest. */
export function countParsing(text: string): Extension[] {
  if (!isCounting()) return [];
  spend(PER_TEXT + text.length * PER_CHARACTER);
  // One token, which may open as many nested spans as it has marks.
  for (const [run] of text.matchAll(LONG_RUN)) spend(run.length ** 2 / 2);
  return [COUNTING];
}

/** An HTML parser opens these again in each later element, until they are closed. It keeps three that are alike. */
const FORMATTING = /<(?:b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)(?:[\s/]|(>))/gi;
const MOST_ALIKE = 36;

/** Pays for turning a tree's nodes into HTML, where they may be many more. */
export function countElements(nodes: Nodes[]): void {
  let [elements, tags, plain, distinct] = [nodes.length, 0, 0, 0];
  for (const node of nodes) {
    // Short rows are filled.
    if (node.type === "table") elements += node.children.length * (node.align?.length ?? 0);
    if (node.type !== "html") continue;
    tags += node.value.split("<").length;
    for (const [, isPlain] of node.value.matchAll(FORMATTING)) isPlain ? plain++ : distinct++;
    spend(node.value.length * PER_CHARACTER);
  }
  const reopened = (Math.min(plain, MOST_ALIKE) + distinct) / 4;
  spend((elements + tags) * (PER_ELEMENT * (1 + reopened) + tags / 16));
}
