import type { MarkdownOperations } from "../../../kernel/host/markdown.js";
import { checkContent } from "./content.js";
import { isolate, split } from "./cut.js";
import { checkNewLabels, definitionsFor, dropDefinitions } from "./definitions.js";
import { divide } from "./divide.js";
import { fit } from "./fit.js";
import { imagePaths } from "./images.js";
import { keepListStarts } from "./numbering.js";
import { render } from "./render/render.js";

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
