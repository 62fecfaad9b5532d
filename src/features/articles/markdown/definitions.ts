import type { Definition, FootnoteDefinition, Nodes } from "mdast";
import { quoted } from "../../../kernel/errors.js";
import { lineEndOf, outline } from "./outline.js";
import { endOf, parseFully, startOf, walk } from "./parse.js";
import { refusal } from "./refusal.js";
import type { IsDefined } from "./syntax.js";

interface Defined {
  node: Definition | FootnoteDefinition;
  source: string;
}

/** By label in lower case. A footnote's starts with `^`. */
export type Definitions = Map<string, Defined>;

const labelOf = ({ type, identifier }: { type: string; identifier: string }): string =>
  type.startsWith("footnote") ? `^${identifier}` : identifier;

/** The first definition of a label is the one in force. */
export function definitionsIn(texts: string[]): Definitions {
  const definitions: Definitions = new Map();
  for (const text of texts.filter((each) => each.includes("]:"))) {
    for (const { node: top, shift } of outline(text)) {
      for (const node of walk(top)) {
        if (node.type !== "definition" && node.type !== "footnoteDefinition") continue;
        const written = text.slice(shift + startOf(node), shift + endOf(node)).trimEnd();
        const source = top.type === "blockquote" ? written.replace(/^(?: {0,3}> ?)+/gm, "") : written;
        if (!definitions.has(labelOf(node))) definitions.set(labelOf(node), { node, source });
      }
    }
  }
  return definitions;
}

/** The nodes of the units that `isWanted` picks by their source, with inline markup parsed. */
function* inlineNodes(
  text: string,
  isDefined: IsDefined,
  isWanted: (source: string) => boolean,
): Generator<Nodes> {
  for (const { node, source } of outline(text))
    if (node.type !== "yaml" && isWanted(source)) yield* walk(parseFully(source, isDefined));
}

function labelsUsed(text: string, isDefined: IsDefined): string[] {
  return [...inlineNodes(text, isDefined, (source) => source.includes("["))].flatMap((node) =>
    "identifier" in node && node.type.endsWith("Reference") ? [labelOf(node)] : [],
  );
}

const definedValue = ({ node, source }: Defined): string =>
  node.type === "definition"
    ? JSON.stringify([node.url, node.title])
    : source
        .slice(source.indexOf("]:") + 2)
        .trim()
        .replace(/\s+/g, " ");

const agree = (first: Defined | undefined, second: Defined): boolean =>
  first !== undefined && definedValue(first) === definedValue(second);

export function definitionsFor(content: string, source: string, target: string): string {
  const own = definitionsIn([content]);
  const inSource = definitionsIn([source, content]);
  const inTarget = definitionsIn([target]);
  const isDefined: IsDefined = (label) => inSource.has(label);
  const labels = new Set([...own.keys(), ...labelsUsed(content, isDefined)]);
  const added: Definitions = new Map();
  // A footnote may use further labels, which join the set while it is walked.
  for (const label of labels) {
    const needed = own.get(label) ?? inSource.get(label);
    const present = inTarget.get(label);
    if (!needed) continue;
    if (present && !agree(present, needed))
      throw clash(label, `the article defines it otherwise, as ${quoted(present.source)}`);
    if (!present) added.set(label, needed);
    for (const further of labelsUsed(needed.source, isDefined)) labels.add(further);
  }
  const [captured] = added.size > 0 ? labelsUsed(target, (label) => added.has(label)) : [];
  if (captured) throw clash(captured, "the article has it as plain text, which would turn into a link");
  const brought = [...added].flatMap(([label, { source }]) => (own.has(label) ? [] : source));
  return brought.join("\n\n").replace(/\r\n?|\n/g, lineEndOf(target));
}

/** A block of definitions may define a label that the article already has as text: that is its purpose. */
const OPENS_WITH_DEFINITION = /^\s*\[[^\]]+\]:/;

export function checkNewLabels(before: string, content: string, rest: string): void {
  const old = definitionsIn([before]);
  const changed = [...definitionsIn([content])].filter(([label, defined]) => !agree(old.get(label), defined));
  if (changed.length === 0) return;
  const others = definitionsIn([rest]);
  for (const [label, defined] of changed) {
    const [was, present] = [old.get(label), others.get(label)];
    // Two definitions that already differed are the author's to mend.
    if (present && !agree(present, defined) && (!was || agree(was, present)))
      throw clash(label, `the article defines it otherwise, as ${quoted(present.source)}`);
  }
  const added = new Map(changed.filter(([label]) => !old.has(label)));
  if (added.size === 0 || OPENS_WITH_DEFINITION.test(content)) return;
  const [captured] = labelsUsed(rest, (label) => added.has(label) && !others.has(label));
  if (captured) throw clash(captured, "the article has it as plain text, which would turn into a link");
}

/** The labels that a text uses, directly or through a footnote. */
function labelsReached(text: string, definitions: Definitions): Set<string> {
  const isDefined: IsDefined = (label) => definitions.has(label);
  const labels = new Set(labelsUsed(text, isDefined));
  for (const label of labels)
    for (const further of labelsUsed(definitions.get(label)?.source ?? "", isDefined)) labels.add(further);
  return labels;
}

export function dropDefinitions(
  removed: string,
  definitions: string[],
  rest: string,
): { kept: string[]; dropped: string } {
  const all = definitionsIn(definitions);
  const unused = labelsReached(removed, all);
  if (unused.size > 0) for (const label of labelsReached(rest, all)) unused.delete(label);
  const joined = (defined: [string, Defined][]): string =>
    defined.map(([, { source }]) => source).join(lineEndOf(rest).repeat(2));
  return {
    kept: definitions.map((text) => {
      const own = [...definitionsIn([text])];
      const needed = own.filter(([label]) => !unused.has(label));
      return needed.length === own.length ? text : joined(needed);
    }),
    dropped: joined([...all].filter(([label]) => unused.has(label))),
  };
}

const clash = (label: string, reason: string): Error =>
  refusal(
    "label_clash",
    `The block needs the label ${quoted(`[${label}]`)}, but ${reason}.`,
    "Rename the label in the block or in the article, or write the link inline, and try again.",
  );
