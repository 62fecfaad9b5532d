import type { Definition, FootnoteDefinition, Nodes } from "mdast";
import { quoted } from "../../core/errors.js";
import { lineEndOf } from "./lines.js";
import { outline } from "./outline.js";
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

const meaningOf = ({ node, source }: Defined): string =>
  node.type === "definition"
    ? JSON.stringify([node.url, node.title])
    : source
        .slice(source.indexOf("]:") + 2)
        .trim()
        .replace(/\s+/g, " ");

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
    if (present && meaningOf(present) !== meaningOf(needed))
      throw clash(label, `the article defines it otherwise, as ${quoted(present.source)}`);
    if (!present) added.set(label, needed);
    for (const further of labelsUsed(needed.source, isDefined)) labels.add(further);
  }
  const [captured] = added.size > 0 ? labelsUsed(target, (label) => added.has(label)) : [];
  if (captured) throw clash(captured, "the article has it as plain text, which would turn into a link");
  const brought = [...added].flatMap(([label, { source }]) => (own.has(label) ? [] : source));
  return brought.join("\n\n").replace(/\r\n?|\n/g, lineEndOf(target));
}

const clash = (label: string, reason: string): Error =>
  refusal(
    "label_clash",
    `The block needs the label ${quoted(`[${label}]`)}, but ${reason}.`,
    "Rename the label in the block or in the article, or write the link inline, and try again.",
  );
