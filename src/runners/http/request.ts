/** A request while it is being put together. Every part is already encoded for its place. */
export interface RequestParts {
  method: string;
  /** Scheme, host and port. No argument reaches it. */
  origin: string;
  path: string;
  /** `name=value` pairs. */
  query: string[];
  /** Names in lower case. */
  headers: Record<string, string>;
  body?: Uint8Array | string;
}
