// Temml limits how often macros expand, but a short formula could still take any time or memory.
import { spend } from "../../../kernel/metering/meter.js";

const LONGEST_FORMULA = 5000;
const MOST_WORK = 20_000;
const STEPS_PER_WORK = 30;

/** An environment whose name, or whose number of columns, is not plainly written. It could ask for millions. */
const OPEN_ENDED = /\\begin(?![a-z]|\s*\{(?![a-z]*at\*?\})[a-z]+\*?\}|\s*\{[a-z]+\*?\}\s*\{\d\d?\})/i;
/** These build their argument twice, so each may double the work. */
const DOUBLING = /^\\(?:(?:math)?llap|cancelto|equilibrium(?:Left|Right))$/;
const NEW_ROW = /^\\(?:\\|cr|newline)$/;

type Macro = { tokens?: { text: string }[]; numArgs?: number };

/** The table for a formula's own macros. Temml looks up each token in it, so it counts the work, and throws past a bound. */
export function boundedMacros(tex: string): Record<string, Macro> {
  if (tex.length > LONGEST_FORMULA) throw new Error(`It is over ${LONGEST_FORMULA} characters long.`);
  if (OPEN_ENDED.test(tex)) throw new Error("An environment needs a plain name, and under 100 columns.");
  const seen = { expanded: 0, cells: 0, rows: 0, doublings: 0 };
  let paid = 0;

  function count(token: string, expanded = 0): void {
    seen.expanded += expanded;
    if (token === "&") seen.cells++;
    else if (NEW_ROW.test(token)) seen.rows++;
    else if (DOUBLING.test(token)) seen.doublings++;
    const rebuilt = ((2 ** seen.doublings - 1) * (tex.length + seen.expanded)) / 4;
    // Short rows are filled to the length of the longest.
    const work = seen.expanded + rebuilt + seen.cells * seen.rows;
    if (work > MOST_WORK) throw new Error("It expands too far.");
    spend((work - paid) * STEPS_PER_WORK);
    paid = work;
  }

  return new Proxy<Record<string, Macro>>(
    {},
    {
      getOwnPropertyDescriptor(macros, name: string) {
        count(name);
        return Reflect.getOwnPropertyDescriptor(macros, name);
      },
      get(macros, name: string) {
        const macro = macros[name];
        if (!macro?.tokens) return macro;
        for (const { text } of macro.tokens) count(text, 1);
        if (!macro.numArgs) return macro;
        const copies = macro.tokens.filter(({ text }) => text === "#").length;
        // An argument comes from the tokens that are waiting, or from the source.
        return ({ stack }: { stack: unknown[] }) => {
          count("", copies * (stack.length + tex.length / 8));
          return macro;
        };
      },
    },
  );
}
