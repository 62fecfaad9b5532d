// `:::` containers and `> [!NOTE]` alerts both become a quote that is shown as a titled box.
import type { Blockquote, Paragraph, Parent, RootContent } from "mdast";
import { closesContainer, SWALLOWED_CLOSER } from "../enclosures.js";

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

export function shapeCallouts(parent: Parent): void {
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
