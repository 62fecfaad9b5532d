// Text files' encodings, for the server, the commands and the browser. A decoder that goes by the byte order mark
// alone cannot tell Windows-1252 from UTF-8, nor read UTF-16 that has no mark.

/** Windows tools write UTF-16, with or without a byte order mark. */
export function encodingOf([first, second]: Uint8Array): string {
  if ((first === 0xff && second === 0xfe) || second === 0) return "utf-16le";
  return (first === 0xfe && second === 0xff) || first === 0 ? "utf-16be" : "utf-8";
}

/** UTF-8 or UTF-16, without its byte order mark. Undefined for anything else. */
export function decodeUnicode(bytes: Uint8Array): string | undefined {
  try {
    return new TextDecoder(encodingOf(bytes), { fatal: true }).decode(bytes);
  } catch {
    return undefined;
  }
}

/** Some Node versions, 20.20 among them, take Windows-1252 for Latin-1 and lose “ and €, unless it is read as a stream. */
export function decodeAs(charset: string, bytes: Uint8Array, options?: { fatal: boolean }): string {
  const decoder = new TextDecoder(charset, options);
  return decoder.decode(bytes, { stream: decoder.encoding === "windows-1252" });
}

/** Also reads the Windows-1252 that older editors write. Undefined for damaged UTF-16, which is never repaired. */
export function decodeTextFile(bytes: Uint8Array): string | undefined {
  return (
    decodeUnicode(bytes) ?? (encodingOf(bytes) === "utf-8" ? decodeAs("windows-1252", bytes) : undefined)
  );
}

/** Text that is not validly percent-encoded is taken as it is. */
export function percentDecoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
