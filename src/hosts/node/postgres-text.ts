// PostgreSQL's text refuses NUL, which users' data can hold. The driver escapes it with a Unicode
// noncharacter on the way in and restores it on the way out, so nothing above the store has to know.
const ESCAPE = "\uFFFF";

export function protectText(text: string): string {
  return text.replaceAll(ESCAPE, `${ESCAPE}1`).replaceAll("\0", `${ESCAPE}0`);
}

export function restoreText(text: string): string {
  return text.replaceAll(`${ESCAPE}0`, "\0").replaceAll(`${ESCAPE}1`, ESCAPE);
}
