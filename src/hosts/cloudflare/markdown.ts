import type { Markdown, MarkdownOperations } from "../../kernel/host/markdown.js";

const run = <Name extends keyof MarkdownOperations>(name: Name): Markdown[Name] =>
  (async (...args: unknown[]) => {
    const { operations } = await import("../../features/articles/markdown/operations.js");
    return Reflect.apply(operations[name], undefined, args);
  }) as Markdown[Name];

export const markdown: Markdown = {
  inTurn: () => markdown,
  split: run("split"),
  isolate: run("isolate"),
  checkContent: run("checkContent"),
  divide: run("divide"),
  fit: run("fit"),
  definitionsFor: run("definitionsFor"),
  checkNewLabels: run("checkNewLabels"),
  dropDefinitions: run("dropDefinitions"),
  keepListStarts: run("keepListStarts"),
  imagePaths: run("imagePaths"),
  render: run("render"),
};
