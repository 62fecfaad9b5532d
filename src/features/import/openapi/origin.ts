import type { OriginView } from "../rows/origins.js";

/** The name by which a person knows a description, among those of its provider. */
export const titleOf = ({ provider, source }: OriginView): string =>
  source.replace(`openapi:${provider}:`, "") || "OpenAPI";

/** Why nothing can read a description again by itself, or undefined if something can. */
export function whyNotRepeatable({ locations, taken_over }: OriginView): string | undefined {
  if (taken_over) return "Another description has taken over some of its rows.";
  if (locations.length === 0) return "It was pasted, or fetched with a credential, and neither is kept.";
  return undefined;
}

/** The same for the server, which reads no files. */
export function whyNotFetchable(origin: OriginView): string | undefined {
  const hasFiles = origin.locations.some((url) => url.startsWith("file:"));
  return (
    whyNotRepeatable(origin) ?? (hasFiles ? "It was read from a file, and the server reads none." : undefined)
  );
}

/** Syncing one of several parts would remove the others' rows. */
export const whyNoCopy = ({ locations }: OriginView): string | undefined =>
  locations.length > 1 ? "It was imported from several files, and one cannot stand for them all." : undefined;
