import type { MarkdownJob, MarkdownOperations, Source } from "../../../kernel/host/markdown.js";
import { isolate, split } from "./cut.js";
import { checkNewLabels, definitionsFor, dropDefinitions } from "./definitions.js";
import { divide } from "./divide.js";
import { checkContent, fit, keepListStarts } from "./fit.js";
import { listMarkers } from "./outline.js";
import { imagePaths, librariesFor, renderBlocks } from "./render.js";
import { titleOf } from "./title.js";

/** Loads what the job needs, and gives a function that does it without waiting. */
export async function prepare({ name, args }: MarkdownJob): Promise<() => unknown> {
  const libraries = name === "renderBlocks" ? await librariesFor(args[0] as Source[]) : {};
  const operations: MarkdownOperations = {
    divide,
    split,
    isolate,
    checkContent,
    fit,
    definitionsFor,
    checkNewLabels,
    dropDefinitions,
    keepListStarts,
    renderBlocks: (sources, labels) => renderBlocks(sources, labels, libraries),
    titleOf,
    imagePaths,
  };
  return () => Reflect.apply(operations[name], undefined, args);
}

/** For a host with little memory: leaves at most this many characters in the cache. */
export function trimCache(characters: number): void {
  while (listMarkers.calculatedSize > characters) listMarkers.pop();
}
