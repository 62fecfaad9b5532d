/** Below this length a value is likely to be part of ordinary words, such as the user name `api`. */
const SHORT = 6;
/** Past this length, V8 runs an expression hundreds of times slower. */
const LONGEST_SOURCE = 16_000;
const HTML_NAMES: Record<string, string> = { "&": "amp", "<": "lt", ">": "gt", '"': "quot", "'": "apos" };
const JSON_ESCAPES: Record<string, string> = { "\n": "n", "\r": "r", "\t": "t" };

/**
 * Expressions that find a secret as an upstream may echo it: plain, percent-encoded, escaped for JSON or
 * HTML, in hex, or anywhere inside base64. A very long secret is found in pieces.
 */
export function spellingsOf(value: string): RegExp[] {
  const source = sourceOf(value);
  if (source.length <= LONGEST_SOURCE) return [new RegExp(source, "g")];
  const characters = [...value];
  const half = Math.floor(characters.length / 2);
  return [characters.slice(0, half), characters.slice(half)].flatMap((part) => spellingsOf(part.join("")));
}

function sourceOf(value: string): string {
  const plain = [...value].map(spellingsOfCharacter).join("");
  if (value.length < SHORT) return `(?<![A-Za-z0-9])${plain}(?![A-Za-z0-9])`;
  const bytes = Buffer.from(value);
  const base64 = [
    bytes.toString("base64").replace(/=+$/, ""),
    ...[0, 1, 2].map((lead) => base64Core(bytes, lead)),
  ];
  return [
    plain,
    bytes.toString("hex"),
    bytes.toString("hex").toUpperCase(),
    ...base64.map((text) => text.replace(/[+/]/g, (char) => `(?:${spellingsOfCharacter(char)}|[-_])`)),
  ].join("|");
}

function spellingsOfCharacter(char: string): string {
  if (/[A-Za-z0-9]/.test(char)) return char;
  const bytes = [...Buffer.from(char)];
  const units = char.split("").map((unit) => hex(unit.charCodeAt(0), 4));
  const code = char.codePointAt(0) ?? 0;
  const forms = [
    bytes.map((byte) => `%(?:25)?${eitherCase(hex(byte, 2))}`).join(""),
    units.map((unit) => `\\\\{1,2}u${eitherCase(unit)}`).join(""),
    `&#0{0,3}${code};|&#[xX]0{0,3}${eitherCase(code.toString(16))};`,
    HTML_NAMES[char] && `&${HTML_NAMES[char]};`,
    JSON_ESCAPES[char] && `\\\\{1,2}${JSON_ESCAPES[char]}`,
    char === " " && "\\+",
    // UTF-8 read as Latin-1, which is how headers and binary answers are scanned.
    bytes.length > 1 && bytes.map((byte) => `\\x${hex(byte, 2)}`).join(""),
    `${/["/\\]/.test(char) ? "\\\\{0,3}" : ""}${units.map((unit) => `\\u${unit}`).join("")}`,
  ];
  return `(?:${forms.filter(Boolean).join("|")})`;
}

/** The base64 characters that depend only on these bytes, when `lead` others precede them in a group of three. */
function base64Core(bytes: Buffer, lead: number): string {
  const encoded = Buffer.concat([Buffer.alloc(lead), bytes]).toString("base64");
  return encoded.slice(Math.ceil((lead * 4) / 3), Math.floor(((lead + bytes.length) * 4) / 3));
}

const hex = (value: number, width: number): string => value.toString(16).padStart(width, "0");
const eitherCase = (digits: string): string =>
  digits.replace(/[a-f]/g, (letter) => `[${letter}${letter.toUpperCase()}]`);
