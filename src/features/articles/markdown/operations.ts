import type { MarkdownOperations } from "../../../kernel/host/markdown.js";
import { isolate, split } from "./cut.js";
import { checkNewLabels, definitionsFor, dropDefinitions } from "./definitions.js";
import { divide } from "./divide.js";
import { checkContent, fit, keepListStarts } from "./fit.js";
import { trees } from "./html-tree.js";
import { listMarkers } from "./outline.js";
import { imagePaths, render } from "./render.js";

export const operations: MarkdownOperations = {
  divide,
  split,
  isolate,
  checkContent,
  fit,
  definitionsFor,
  checkNewLabels,
  dropDefinitions,
  keepListStarts,
  render,
  imagePaths,
};

/** For a host with little memory: leaves at most this many characters in each cache. */
export function trimCaches(characters: number): void {
  for (const cache of [trees, listMarkers]) while (cache.calculatedSize > characters) cache.pop();
}
