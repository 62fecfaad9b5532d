// For rows whose argument is itself code. Each gets the value, and the author's text that stands before it.

/** Inside a quoted SQL string or outside one, a value stays one value. */
export function asSqlText(value: string, before: string): string {
  const escaped = value.replaceAll("'", "''");
  if (before.split("'").length % 2 === 0) return escaped;
  return /^\d+(?:\.\d+)?$/.test(value) ? value : `'${escaped}'`;
}

/** Within single quotes, double quotes or neither, a value stays part of one word of a POSIX shell. */
export function asShellText(value: string, before: string): string {
  const word = `'${value.replaceAll("'", "'\\''")}'`;
  const [openQuote = ""] =
    /["']/.exec(before.replace(/\\.|'[^']*'|"(?:[^"\\]|\\.)*"|(["'].*)/gs, "$1")) ?? [];
  return openQuote + word + openQuote;
}

/** A value that starts an address is the address. Anywhere later it is one part of it. */
export const asUrlText = (value: string, before: string): string =>
  before === "" ? value : encodeURIComponent(value.toWellFormed());
