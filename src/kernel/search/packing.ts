/** Whole numbers below 2^32 as text: seven bits to a byte, so that small ones take little room, in base64. */
export function pack(numbers: Uint32Array): string {
  const bytes = Buffer.allocUnsafe(5 * numbers.length);
  let end = 0;
  for (let at = 0; at < numbers.length; at++) {
    let rest = numbers[at] as number;
    for (; rest > 127; rest >>>= 7) bytes[end++] = (rest & 127) | 128;
    bytes[end++] = rest;
  }
  return bytes.toString("base64", 0, end);
}

export function unpack(text: string): Uint32Array<ArrayBuffer> {
  const bytes = Buffer.from(text, "base64");
  const numbers = new Uint32Array(bytes.length);
  let end = 0;
  for (let at = 0, number = 0, shift = 0; at < bytes.length; at++) {
    const byte = bytes[at] as number;
    number |= (byte & 127) << shift;
    shift += 7;
    if (byte > 127) continue;
    numbers[end++] = number;
    number = 0;
    shift = 0;
  }
  return numbers.slice(0, end);
}
