// What the parser lacks: `:::` lines, prices that are not math, and labels defined in other blocks.
import type { Literal } from "mdast";
import type { Extension as TreeExtension } from "mdast-util-from-markdown";
import { math } from "micromark-extension-math";
import type { Construct, Extension, State } from "micromark-util-types";

/** A line that opens or closes a `:::` container. */
interface ContainerLine extends Literal {
  type: "containerLine";
}

declare module "mdast" {
  interface RootContentMap {
    containerLine: ContainerLine;
  }
  interface BlockContentMap {
    containerLine: ContainerLine;
  }
}

declare module "micromark-util-types" {
  interface TokenTypeMap {
    containerLine: "containerLine";
  }
}

const codeOf = (character: string): number => character.charCodeAt(0);
const COLON = codeOf(":");
const DOLLAR = codeOf("$");
/** The parser gives CR, LF and CRLF the codes below this one. */
const TAB = -2;

const containerLine: Construct = {
  tokenize(effects, ok, nok) {
    let colons = 0;
    const rest: State = (code) => {
      if (code === null || code < TAB) {
        effects.exit("containerLine");
        return ok(code);
      }
      effects.consume(code);
      return rest;
    };
    const marker: State = (code) => {
      if (code !== COLON) return colons < 3 ? nok(code) : rest(code);
      if (colons++ === 0) effects.enter("containerLine");
      effects.consume(code);
      return marker;
    };
    return marker;
  },
};

export const containers: Extension = { flow: { [COLON]: containerLine } };

export const containersInTree: TreeExtension = {
  enter: {
    containerLine(token) {
      this.enter({ type: "containerLine", value: this.sliceSerialize(token).trim() }, token);
    },
  },
  exit: {
    containerLine(token) {
      this.exit(token);
    },
  },
};

/** By Pandoc's rule, single dollars hug their formula and no digit follows, so "$5 or $10" is text. So is "$HOME/$USER". */
export function mathWithoutPrices(): Extension {
  const { flow, text } = math();
  const formula = text?.[DOLLAR] as Construct;
  const tokenize: Construct["tokenize"] = function (effects, ok, nok) {
    const judge: State = (code) => {
      const token = this.events.at(-1)?.[1];
      const source = token ? this.sliceSerialize(token) : "";
      const withNext = source + (code !== null && code > 0 ? String.fromCharCode(code) : " ");
      const isPrice = !source.startsWith("$$") && /^\$\s|\s\$.$|\d$|[/:._-]\$[a-z{]$/is.test(withNext);
      return isPrice ? nok(code) : ok(code);
    };
    return formula.tokenize.call(this, effects, judge, nok);
  };
  return { flow, text: { [DOLLAR]: { ...formula, tokenize } } };
}

/** Takes a label in lower case, which for a footnote starts with `^`. */
export type IsDefined = (label: string) => boolean;

/** Consumes nothing. At each bracket it answers for the parser's lists of the labels that it has seen. */
export function labelsInForce(isDefined: IsDefined): Extension {
  const list = (prefix: string): string[] =>
    Object.assign([], { includes: (label: string) => isDefined(prefix + label.toLowerCase()) });
  const lists = { defined: list(""), gfmFootnotes: list("^") };
  const supply: Construct = {
    tokenize(_effects, _ok, nok) {
      Object.assign(this.parser, lists);
      return nok;
    },
  };
  return { text: { [codeOf("[")]: supply, [codeOf("]")]: supply } };
}
