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

/** A text file at all costs: older editors write Windows-1252, and damaged UTF-16 is still mostly readable. */
export function decodeTextFile(bytes: Uint8Array): string {
  const encoding = encodingOf(bytes);
  return (
    decodeUnicode(bytes) ?? new TextDecoder(encoding === "utf-8" ? "windows-1252" : encoding).decode(bytes)
  );
}
