import type { Json, JsonObject } from "./json.js";

export const ROW_TYPES = ["fn", "http", "agent", "flow", "mcp"] as const;
export const TIERS = ["core", "standard", "deep"] as const;
export const EFFECTS = ["read", "write", "destructive"] as const;
export const TEST_STATES = ["green", "red", "untested"] as const;

export type RowType = (typeof ROW_TYPES)[number];
export type Tier = (typeof TIERS)[number];
export type Effect = (typeof EFFECTS)[number];
export type TestState = (typeof TEST_STATES)[number];

export const KEY_PATTERN = /^[A-Z][A-Z0-9_]{0,63}$/;
export const LONGEST_KEY = 64;
export const VAULT_NAME_PATTERN = /^[A-Z][A-Z0-9_]{0,63}$/;
export const MAX_TIMEOUT_MS = 24 * 60 * 60 * 1000;

/** A JSON Schema for an object of arguments. `x-arg-order` names every property once. */
export type InputSchema = JsonObject & {
  type: "object";
  properties: Record<string, JsonObject>;
  required?: string[];
  "x-arg-order": string[];
};

/** The fields that an author sets. A row's `hash` covers exactly these. */
export type RowDefinition = {
  key: string;
  type: RowType;
  target: string;
  content: string;
  auth: string | null;
  server: Json;
  input_schema: InputSchema;
  ontology: string;
  provider: string;
  tier: Tier;
  effect: Effect;
  sensitive: boolean;
  enabled: boolean;
  timeout_ms: number;
  /** Where its process runs. Absent for the server's own computer, which keeps older rows' hashes. */
  machine?: string;
};

export const DEFINITION_FIELDS = [
  "key",
  "type",
  "target",
  "content",
  "auth",
  "server",
  "input_schema",
  "ontology",
  "provider",
  "tier",
  "effect",
  "sensitive",
  "enabled",
  "timeout_ms",
  "machine",
] as const satisfies (keyof RowDefinition)[];

/** A row as it is written: whatever is left out gets its default. */
export type RowDraft = Pick<RowDefinition, "key" | "type" | "target" | "content"> &
  Partial<RowDefinition> & { output_schema?: JsonObject | null };

/** What a decision about authority may depend on. */
export type RowFacts = Pick<RowDefinition, "key" | "type" | "ontology" | "provider" | "effect" | "sensitive">;

/** Keys and prefixes that belong to the server's own rows, or to the tag and flow syntax. */
const RESERVED_KEY =
  /^(?:(?:DIR|VAULT|RECEIPT|AUDIT|TOKEN|SESSION|OBJECT|WORK|TASK|BLOCK|ARTICLE|REVIEW|GRAMMAR)_.*|ECHO|D1_QUERY|HTTP_FETCH|LOCAL_EXEC|MACHINE_(?:ADD|LIST|REMOVE)|SCRIPT_(?:RUN|SAVE)|GRAMMAR|DISPATCH|DISPATCH_READ|ROUTER|FILE_CLAIM|OWNER_KEY_ROTATE|REPLY|JSON|EACH|MERGE)$/;

export const isReservedKey = (key: string): boolean => RESERVED_KEY.test(key);

export function effectOfMethod(method: string): Effect {
  if (["GET", "HEAD", "OPTIONS"].includes(method)) return "read";
  return method === "DELETE" ? "destructive" : "write";
}
