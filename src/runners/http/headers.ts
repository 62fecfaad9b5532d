/** Without these a caller cannot find the next page or what it made, or tell that it has only a part. */
const ALWAYS = ["link", "location", "etag", "retry-after", "content-range"];
/** The answers to these methods are their headers. */
const BY_METHOD = new Map([
  ["HEAD", ["content-type", "content-length", "last-modified"]],
  ["OPTIONS", ["allow"]],
]);

/** The headers of an answer that its caller is given. A cookie is a credential, so it is never one. */
export function headersForCaller(
  received: Record<string, string>,
  method: string,
  declared: string[] = [],
): Record<string, string> {
  const wanted = [...ALWAYS, ...(BY_METHOD.get(method) ?? []), ...declared.map((name) => name.toLowerCase())];
  return Object.fromEntries(
    Object.entries(received).filter(([name]) => wanted.includes(name) && !name.startsWith("set-cookie")),
  );
}
