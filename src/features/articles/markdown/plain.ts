import type { Rendering } from "../../../kernel/host/markdown.js";

export const escaped = (text: string): string =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll('"', "&quot;");

export const asSource = (content: string): string => `<pre class="source">${escaped(content)}</pre>`;

/** The source itself, for what cannot be parsed within bounds. */
export const renderPlain = (content: string): Rendering => ({
  parts: [asSource(content)],
  size: content.length,
});
