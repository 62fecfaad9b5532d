import type { MarkdownOperations } from "../../../kernel/host/markdown.js";
import { isolate, split } from "./cut.js";
import { checkNewLabels, definitionsFor, dropDefinitions } from "./definitions.js";
import { divide } from "./divide.js";
import { checkContent, fit, keepListStarts } from "./fit.js";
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
