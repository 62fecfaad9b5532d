/** `{+name}` of RFC 6570 and `{name+}` of API gateways both stand for several segments. */
export const plainPlaceholder = (written: string): string => written.replace(/^\+|\+$/g, "");

const INNERMOST_GROUP = /\((\?<?[=!]|\?:|\?<\w+>)?([^()]*)\)/g;
const MOST_NESTING = 20;

/** True when every text that a pattern accepts has several path segments, as with `^projects/[^/]+$`. */
export function requiresSlash(pattern: string): boolean {
  let outline = pattern.replace(/\\.|\[(?:\\.|[^\]\\])*\]/gs, (atom) =>
    /^\[?\\?\/\]?$/.test(atom) ? "/" : "x",
  );
  // Such a value is a URL, which only fits in a path when it is encoded.
  if (outline.includes("//")) return false;
  for (let depth = 0; depth < MOST_NESTING && outline.includes("("); depth++) {
    outline = outline.replace(INNERMOST_GROUP, (_, kind: string | undefined, inside: string) =>
      !kind?.endsWith("!") && alwaysHasSlash(inside) ? "/" : "x",
    );
  }
  return alwaysHasSlash(outline);
}

const alwaysHasSlash = (outline: string): boolean =>
  outline.split("|").every((branch) => /\/(?![?*]|\{0)/.test(branch));
