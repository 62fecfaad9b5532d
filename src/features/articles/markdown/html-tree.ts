import type { Element, ElementContent, Nodes, Properties } from "hast";
import { raw } from "hast-util-raw";
import { defaultSchema, type Schema, sanitize } from "hast-util-sanitize";
import { LRUCache } from "lru-cache";
import type {
  Blockquote,
  Definition,
  FootnoteDefinition,
  FootnoteReference,
  ImageReference,
  LinkReference,
  Paragraph,
  Parent,
  RootContent,
} from "mdast";
import { defaultHandlers, type Handlers, toHast } from "mdast-util-to-hast";
import { spend } from "../../../kernel/metering/meter.js";
import { countElements } from "./costs.js";
import type { Definitions } from "./definitions.js";
import { closesContainer, SWALLOWED_CLOSER } from "./divide.js";
import { parseFully, walk } from "./parse.js";

/** What the blocks of one article share. */
interface Article {
  definitions: Definitions;
  /** Footnotes are numbered as they are first met. */
  footnotes: Map<string, number>;
}

const OWN_CLASS: [string, RegExp] = [
  "className",
  /^(?:callout(?:-[a-z]+)?|footnote(?:-number)?|definition)$/,
];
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
    code: [["className", /^language-./, "math-inline", "math-display"]],
    ...Object.fromEntries(["div", "p", "span", "details"].map((name) => [name, [OWN_CLASS]])),
  },
};

const text = (value: string): ElementContent => ({ type: "text", value });

const element = (tagName: string, properties: Properties, children: ElementContent[]): Element => ({
  type: "element",
  tagName,
  properties,
  children,
});

function handlersFor({ definitions, footnotes }: Article): Handlers {
  const targetOf = (label: string): Pick<Definition, "url" | "title"> => {
    const node = definitions.get(label)?.node;
    if (node?.type !== "definition") return { url: "" };
    spend(2 * (node.url.length + (node.title?.length ?? 0)));
    return { url: node.url, title: node.title };
  };
  const numberOf = (label: string): number => {
    const number = footnotes.get(label) ?? footnotes.size + 1;
    footnotes.set(label, number);
    return number;
  };
  return {
    linkReference: (state, node: LinkReference) =>
      defaultHandlers.link(state, { type: "link", children: node.children, ...targetOf(node.identifier) }),
    imageReference: (state, node: ImageReference) =>
      defaultHandlers.image(state, { type: "image", alt: node.alt, ...targetOf(node.identifier) }),
    footnoteReference(_state, { identifier }: FootnoteReference) {
      const number = numberOf(identifier);
      return element("sup", {}, [element("a", { href: `#fn-${number}` }, [text(String(number))])]);
    },
    // Shown where it is written, since it is a block that can be read and criticised like any other.
    footnoteDefinition(state, node: FootnoteDefinition) {
      const number = numberOf(node.identifier);
      const mark = element("span", { className: ["footnote-number"] }, [text(`${number}.`)]);
      return element("div", { className: ["footnote"], id: `fn-${number}` }, [mark, ...state.all(node)]);
    },
  };
}

/** An edit changes one block, so the rest of its page is seldom parsed again. Trees are kept as JSON. */
export const trees = new LRUCache<string, string>({
  maxSize: 48_000_000,
  sizeCalculation: (json, key) => json.length + key.length,
});

/** A sanitised tree. It is a fresh copy, which the caller may change. */
export function safeTree(markdown: string, article: Article): Nodes {
  const known = trees.get(markdown);
  spend(known?.length ?? 0);
  if (known) return JSON.parse(known);
  const tree = buildTree(markdown, article);
  const mayUseLabel = /\](?!\()/.test(markdown);
  if (!mayUseLabel)
    trees.set(
      markdown,
      JSON.stringify(tree, (key, value) => (key === "position" ? undefined : value)),
    );
  return tree;
}

function buildTree(markdown: string, article: Article): Nodes {
  const tree = parseFully(markdown, (label) => article.definitions.has(label));
  shapeCallouts(tree);
  const { children } = tree;
  // Definitions show only in a block that would otherwise be blank.
  if (children.every((node) => node.type === "definition")) {
    tree.children = children.map(({ label, url }) => ({
      type: "paragraph",
      data: { hProperties: { className: ["definition"] } },
      children: [
        { type: "text", value: `${label}: ` },
        { type: "link", url, children: [{ type: "text", value: url }] },
      ],
    }));
  }
  const nodes = [...walk(tree)];
  countElements(nodes);
  const unsafe = toHast(tree, { allowDangerousHtml: true, handlers: handlersFor(article) });
  const hasHtml = nodes.some(({ type }) => type === "html");
  return sanitize(hasHtml ? raw(unsafe) : unsafe, SCHEMA);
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
