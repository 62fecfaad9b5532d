import { isUtf8 } from "node:buffer";

export interface Decoded {
  text: string;
  /** Gives text the encoding and byte order mark that the file had. */
  encode(text: string): Buffer;
}

/** Decodes so that encoding the same text gives the same bytes, which a reader that repairs text cannot. */
export function decodeReversibly(bytes: Buffer): Decoded {
  const mark = /^(?:efbbbf|fffe|feff)/.exec(bytes.toString("hex", 0, 3))?.[0] ?? "";
  const body = bytes.subarray(mark.length / 2);
  const isEven = body.length % 2 === 0;
  const isBigEndian = isEven && (mark === "feff" || (mark === "" && body[0] === 0));
  const isLittleEndian = isEven && (mark === "fffe" || (mark === "" && body[1] === 0));
  const encoding = isBigEndian || isLittleEndian ? "utf16le" : isUtf8(body) ? "utf8" : "latin1";
  const ordered = (buffer: Buffer): Buffer => (isBigEndian ? Buffer.from(buffer).swap16() : buffer);
  return {
    text: ordered(body).toString(encoding),
    encode: (text) => Buffer.concat([Buffer.from(mark, "hex"), ordered(Buffer.from(text, encoding))]),
  };
}
