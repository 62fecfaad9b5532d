import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { fromMarkdown } from "mdast-util-from-markdown";
import { gfmFromMarkdown } from "mdast-util-gfm";
import { gfm } from "micromark-extension-gfm";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

const flatten = (node) => [node, ...(node.children ?? []).flatMap(flatten)];

/** GitHub's anchors: lower case, no punctuation, and a number on a repeat. */
function anchorsOf(headings) {
  const slugs = headings.map((heading) =>
    flatten(heading)
      .map((node) => node.value ?? "")
      .join("")
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_ -]/gu, "")
      .replaceAll(" ", "-"),
  );
  return slugs.map((slug, at) => {
    const earlier = slugs.slice(0, at).filter((other) => other === slug).length;
    return earlier > 0 ? `${slug}-${earlier}` : slug;
  });
}

function readPage(path) {
  const options = { extensions: [gfm()], mdastExtensions: [gfmFromMarkdown()] };
  const nodes = flatten(fromMarkdown(readFileSync(join(ROOT, path), "utf8"), options));
  const isSkipped = (before) => before.type === "html" && /^<!-- not run: \S.* -->$/.test(before.value);
  return {
    path,
    anchors: anchorsOf(nodes.filter(({ type }) => type === "heading")),
    links: nodes.flatMap(({ url }) => url ?? []),
    blocks: nodes.flatMap(({ lang, value, position }, at) =>
      lang === "sh" ? [{ text: value, line: position.start.line, runs: !isSkipped(nodes[at - 1]) }] : [],
    ),
  };
}

const inDocs = readdirSync(join(ROOT, "docs"), { recursive: true }).filter((name) => name.endsWith(".md"));

export const PAGES = ["README.md", "CONTRIBUTING.md", ...inDocs.map((name) => `docs/${name}`)].map(readPage);
