// A file's name need not be UTF-8. A byte that is not stands here as half of a surrogate pair, which no UTF-8 decodes
// to, so two names stay two, and each turns back into its own bytes.
import { isUtf8 } from "node:buffer";

const ESCAPE = 0xdc00;
const ESCAPED_BYTE = /([\udc80-\udcff])/u;

/** Unlike `TextDecoder`, it also keeps a byte order mark at the start. */
export function exactText(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  let text = "";
  let start = 0;
  for (let at = 0; at < bytes.length; ) {
    const byte = bytes.readUint8(at);
    const length = byte < 0x80 ? 1 : byte < 0xe0 ? 2 : byte < 0xf0 ? 3 : 4;
    if (length === 1 || isUtf8(bytes.subarray(at, at + length))) at += length;
    else {
      text += bytes.toString("utf8", start, at) + String.fromCharCode(ESCAPE + byte);
      start = ++at;
    }
  }
  return text + bytes.toString("utf8", start);
}

export const exactBytes = (text: string): Buffer =>
  Buffer.concat(
    text
      .split(ESCAPED_BYTE)
      .map((part, index) => (index % 2 === 0 ? Buffer.from(part) : Buffer.of(part.charCodeAt(0) - ESCAPE))),
  );

/** As Node reads such a name from a folder, with replacement characters. Only this form may be stored or sent. */
export const plainText = (text: string): string => exactBytes(text).toString();
