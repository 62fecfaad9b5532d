// TeX to MathML. This module is loaded only for a text that may hold a formula.
import type { Element } from "hast";
import { raw } from "hast-util-raw";
import { type Schema, sanitize } from "hast-util-sanitize";
import temml from "temml";
import { OVER_BUDGET, spend } from "../../../kernel/metering/meter.js";
import { elementsOf } from "./elements.js";
import { boundedMacros } from "./math-bounds.js";

/** In ems and in points, for a space or a rule. */
const LARGEST_SIZE: [number, number] = [20, 200];
const LONGEST_MATHML = 100_000;
const STEPS = { perFormula: 1500, perCharacter: 40, perMathmlCharacter: 6 };

const SCHEMA: Schema = {
  tagNames: `math menclose mfrac mi mmultiscripts mn mo mover mpadded mphantom mprescripts mroot mrow
    mspace msqrt mstyle msub msubsup msup mtable mtd mtext mtr munder munderover none`.split(/\s+/),
  attributes: {
    "*": `accent accentunder className colSpan columnalign depth display displaystyle fence form height
      largeop linebreak linethickness lspace mathbackground mathcolor mathsize mathvariant maxsize minsize
      movablelimits notation rspace scriptlevel separator stretchy style symmetric voffset width`.split(
      /\s+/,
    ),
  },
};

/** The pages allow no inline style, so each declaration that matters becomes a class of math.css. */
const CLASSES = Object.entries({
  "flush-left": /(?:^|;)padding(?:-left)?:0(?:em|pt)?;/,
  "flush-right": /(?:^|;)padding(?:-right)?:0(?:em|pt)?;/,
  spaced: /padding-left:1em/,
  "rule-top": /border-top:/,
  "rule-right": /border-right:/,
  "rule-bottom": /border-bottom:/,
  "rule-left": /border-left:/,
  boxed: /border:/,
  whole: /(?:^|;)width:100%/,
  half: /(?:^|;)width:50%/,
  closer: /margin-left:-/,
  "full-size": /math-depth:0/,
  bold: /font-weight:bold/,
  italic: /font-style:italic/,
});

function replaceStyle({ properties }: Element): void {
  const style = String(properties.style ?? "");
  if (!style) return;
  const classes = CLASSES.flatMap(([name, declaration]) => (declaration.test(style) ? `math-${name}` : []));
  if (classes.length > 0) properties.className = [properties.className ?? [], classes].flat().map(String);
  properties.mathcolor ??= /(?:^|;)color:([#\w]+)/.exec(style)?.[1];
  properties.mathbackground ??= /background-color:([#\w]+)/.exec(style)?.[1];
  properties.style = undefined;
}

/** The formula as an element, or the reason why it cannot be one. */
export function typeset(tex: string, displayMode: boolean): Element | string {
  let value: string;
  try {
    const macros = boundedMacros(tex);
    spend(STEPS.perFormula + tex.length * STEPS.perCharacter);
    value = temml.renderToString(tex, {
      displayMode,
      throwOnError: true,
      wrap: displayMode ? "none" : "tex",
      maxSize: LARGEST_SIZE,
      macros,
    });
  } catch (error) {
    if (error === OVER_BUDGET) throw error;
    return error instanceof Error ? (error.message.split("\n")[0] ?? "").trim() : "It cannot be read.";
  }
  if (value.length > LONGEST_MATHML) return "It is too large.";
  spend(value.length * STEPS.perMathmlCharacter);
  const elements = elementsOf(sanitize(raw({ type: "root", children: [{ type: "raw", value }] }), SCHEMA));
  elements.forEach(replaceStyle);
  return elements[0] ?? "It cannot be read.";
}
