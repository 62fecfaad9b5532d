import type { RenderedBlock } from "../../../kernel/host/markdown.js";

/** The source itself, for what cannot be parsed within bounds. */
export const renderPlain = (content: string): RenderedBlock => ({
  html: `<pre>${content.replaceAll("&", "&amp;").replaceAll("<", "&lt;")}</pre>`,
  headings: [],
});
