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
import { isCounting, spend } from "../../../kernel/metering/meter.js";

/** Some grammars take the square of the code's length. A host that counts steps cannot interrupt one. */
const LONGEST_CODE = { timed: 16_000, counted: 4000 };
const STEPS_PER_CHARACTER = 40;

const more = { dart, dockerfile, elixir, haskell, http, nginx, powershell, protobuf, scala };
const lowlight = createLowlight({ ...common, ...more });
lowlight.registerAlias({ xml: ["vue", "svelte"], json: ["json5", "jsonl"] });

/** Undefined if the language is unknown or the code too long. `info` may go on, as in `rust,ignore` or `js{4}`. */
export function highlight(code: string, info: string): ElementContent[] | undefined {
  const language = /^[a-z\d+#]+/.exec(info.toLowerCase())?.[0] ?? "";
  if (!lowlight.registered(language) || code.length > LONGEST_CODE[isCounting() ? "counted" : "timed"])
    return undefined;
  spend(code.length * STEPS_PER_CHARACTER + code.length ** 2 / 20);
  return lowlight.highlight(language, code).children as ElementContent[];
}
