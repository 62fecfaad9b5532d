// Colours for code. This module is loaded only for a text that may hold a fence.
import type { ElementContent } from "hast";
import dart from "highlight.js/lib/languages/dart";
import dockerfile from "highlight.js/lib/languages/dockerfile";
import elixir from "highlight.js/lib/languages/elixir";
import haskell from "highlight.js/lib/languages/haskell";
import http from "highlight.js/lib/languages/http";
import nginx from "highlight.js/lib/languages/nginx";
import powershell from "highlight.js/lib/languages/powershell";
import protobuf from "highlight.js/lib/languages/protobuf";
import scala from "highlight.js/lib/languages/scala";
import { common, createLowlight } from "lowlight";
import { spend } from "../../../kernel/metering/meter.js";

/** Some grammars take the square of a line's length, or of the whole text's, and cannot be interrupted. */
const LONGEST_CODE = 16_000;
const LONG_LINE = /^.{1000}/m;
const STEPS_PER_CHARACTER = 40;

const more = { dart, dockerfile, elixir, haskell, http, nginx, powershell, protobuf, scala };
const lowlight = createLowlight({ ...common, ...more });
lowlight.registerAlias({ xml: ["vue", "svelte"], json: ["json5", "jsonl"] });

/** Undefined if the language is unknown or the code too long. `info` may go on, as in `rust,ignore` or `js{4}`. */
export function highlight(code: string, info: string): ElementContent[] | undefined {
  const language = /^[a-z\d+#]+/.exec(info.toLowerCase())?.[0] ?? "";
  if (!lowlight.registered(language) || code.length > LONGEST_CODE || LONG_LINE.test(code)) return undefined;
  spend(code.length * STEPS_PER_CHARACTER);
  return lowlight.highlight(language, code).children as ElementContent[];
}
