import type { Element, Nodes } from "hast";
import { raw } from "hast-util-raw";
import { defaultSchema, type Schema, sanitize } from "hast-util-sanitize";
import type {
  Blockquote,
  FootnoteReference,
  ImageReference,
  LinkReference,
  Paragraph,
  Parent,
  Root,
  RootContent,
  Text,
} from "mdast";
import type { InlineMath, Math as MathBlock } from "mdast-util-math";
import { defaultHandlers, type Handlers, toHast } from "mdast-util-to-hast";
import type { Label } from "../../../kernel/host/markdown.js";
import { spend } from "../../../kernel/metering/meter.js";
import { countElements } from "./costs.js";
import { closesContainer, SWALLOWED_CLOSER } from "./divide.js";
import { element, text } from "./elements.js";
import { lineStart } from "./outline.js";
import { startOf, walk } from "./parse.js";

export type Targets = Map<Label[0], Label[1]>;

const OWN_CLASS: [string, RegExp] = ["className", /^callout(?:-[a-z]+)?$/];
// A block's HTML must not capture keyboard focus or imitate the page's controls.
const WITHHELD = new Set(["accessKey", "tabIndex", "action", "method", "htmlFor"]);
const attributes = defaultSchema.attributes ?? {};
const tagNames = defaultSchema.tagNames ?? [];

const SCHEMA: Schema = {
  ...defaultSchema,
  strip: ["script", "style"],
  // A source's srcset is not checked for its protocol. The picture's img shows instead.
  tagNames: [
    ...tagNames.filter((name) => name !== "source"),
    ..."figure figcaption caption cite mark small abbr u".split(" "),
  ],
  attributes: {
    ...attributes,
    "*": (attributes["*"] ?? []).filter((name) => !WITHHELD.has(String(name))),
    code: [["className", /^language-./, "math-display"]],
    sup: ["dataFootnote"],
    ...Object.fromEntries(["div", "p", "span", "details"].map((name) => [name, [OWN_CLASS]])),
  },
};

const formula = (tex: string, isDisplay = false): Element =>
  element("code", { className: isDisplay ? ["language-math", "math-display"] : ["language-math"] }, [
    text(tex),
  ]);

/** Written as `\\( x \\)`, for sites that run MathJax over their pages. */
const BRACKETED_MATH = /\\\(((?:[^\\]|\\[^()])+)\\\)/;

function handlersFor(markdown: string, targets: Targets): Handlers {
  const targetOf = (label: string): Label[1] => {
    const { url = "", title } = targets.get(label) ?? {};
    spend(2 * (url.length + (title?.length ?? 0)));
    return { url, title };
  };
  return {
    linkReference: (state, node: LinkReference) =>
      defaultHandlers.link(state, { type: "link", children: node.children, ...targetOf(node.identifier) }),
    imageReference: (state, node: ImageReference) =>
      defaultHandlers.image(state, { type: "image", alt: node.alt, ...targetOf(node.identifier) }),
    footnoteReference: (_state, { identifier }: FootnoteReference) =>
      element("sup", { dataFootnote: `^${identifier}` }, []),
    // The parser takes what follows the opening dollars for a label, and misses closing ones that end a line of TeX.
    math: (_state, { meta, value }: MathBlock) =>
      element("pre", {}, [formula(`${meta ?? ""}\n${value}`.replace(/\$\$$/, ""))]),
    inlineMath(_state, node: InlineMath) {
      const start = startOf(node);
      const opensLine = () => /^[\s>]*$/.test(markdown.slice(lineStart(markdown, start), start));
      return formula(node.value.replace(/^`(.*)`$/s, "$1"), markdown.startsWith("$$", start) && opensLine());
    },
    text: (state, node: Text) =>
      node.value.includes("\\(")
        ? node.value.split(BRACKETED_MATH).map((part, index) => (index % 2 ? formula(part) : text(part)))
        : defaultHandlers.text(state, node),
  };
}

/** A block's sanitised tree, those of the footnotes that it defines, and all of its labels. */
export function htmlTrees(
  tree: Root,
  markdown: string,
  targets: Targets,
): { body: Nodes; footnotes: [string, Nodes][]; defines: Label[] } {
  shapeCallouts(tree);
  const nodes = [...walk(tree)];
  countElements(nodes);
  const hasHtml = nodes.some(({ type }) => type === "html");
  const handlers = handlersFor(markdown, targets);
  const convert = (children: RootContent[]): Nodes => {
    const unsafe = toHast({ type: "root", children }, { allowDangerousHtml: true, handlers });
    return sanitize(hasHtml ? raw(unsafe) : unsafe, SCHEMA);
  };
  const footnotes: [string, Nodes][] = [];
  const defines: Label[] = [];
  for (const node of nodes) {
    if (node.type === "definition") defines.push([node.identifier, { url: node.url, title: node.title }]);
    if (node.type !== "footnoteDefinition") continue;
    defines.push([`^${node.identifier}`, { url: "" }]);
    footnotes.push([`^${node.identifier}`, convert(node.children)]);
  }
  return { body: convert(tree.children), footnotes, defines };
}

// `:::` containers and `> [!NOTE]` alerts both become a quote that is shown as a titled box.

const KINDS = new Set("note tip info important warning caution danger".split(" "));
const ALERT = /^\[!(note|tip|important|warning|caution)\][ \t]*(?:\r\n?|\n|$)/i;

function callout(kind: string, title: string, children: RootContent[]): Blockquote {
  const folds = kind === "details";
  const name = title || (folds || KINDS.has(kind) ? kind.charAt(0).toUpperCase() + kind.slice(1) : "");
  const heading: Paragraph = {
    type: "paragraph",
    children: [{ type: "text", value: name }],
    data: folds ? { hName: "summary" } : { hProperties: { className: ["callout-title"] } },
  };
  const className = KINDS.has(kind) ? ["callout", `callout-${kind}`] : ["callout"];
  return {
    type: "blockquote",
    children: (name ? [heading, ...children] : children) as Blockquote["children"],
    data: { hName: folds ? "details" : "div", hProperties: { className } },
  };
}

function asAlert(node: RootContent): RootContent {
  if (node.type !== "blockquote") return node;
  const [paragraph] = node.children;
  const opening = paragraph?.type === "paragraph" ? paragraph.children : [];
  const [text] = opening;
  const kind = text?.type === "text" && ALERT.exec(text.value)?.[1];
  if (!kind) return node;
  text.value = text.value.replace(ALERT, "");
  return callout(kind.toLowerCase(), "", node.children.slice(opening.length === 1 && !text.value ? 1 : 0));
}

const asText = (value: string): Paragraph => ({ type: "paragraph", children: [{ type: "text", value }] });

function shapeCallouts(parent: Parent): void {
  const shaped: RootContent[] = [];
  const open: { line: string; at: number }[] = [];
  const close = (): void => {
    const { line = "", at = 0 } = open.pop() ?? {};
    const [, kind = "", title = ""] = /^:+\s*\{?\.?([\w-]*)\}?\s*(.*)$/s.exec(line) ?? [];
    const plainTitle = title
      .replace(/\{[^{}]*\}$/, "")
      .replace(/^\[(.*)\]$/, "$1")
      .trim();
    shaped.push(callout(kind.toLowerCase(), plainTitle, shaped.splice(at).slice(1)));
  };
  for (const node of parent.children) {
    if ("children" in node) shapeCallouts(node);
    if (node.type === "html" && open.length > 0 && SWALLOWED_CLOSER.test(node.value)) {
      shaped.push({ ...node, value: node.value.replace(SWALLOWED_CLOSER, "") });
      close();
    } else if (node.type !== "containerLine") shaped.push(asAlert(node));
    else if (closesContainer(node.value) && open.length > 0) close();
    else {
      if (!closesContainer(node.value)) open.push({ line: node.value, at: shaped.length });
      shaped.push(asText(node.value));
    }
  }
  parent.children = shaped;
}
