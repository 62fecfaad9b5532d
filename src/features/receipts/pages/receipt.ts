import type { Json } from "../../../kernel/json.js";
import type { ReceiptState } from "../../../kernel/store/schema.js";

export interface Summary {
  id: string;
  key: string | null;
  actor: string;
  state: ReceiptState;
  preview?: true;
  error: string | null;
  at: string;
  ms: number | null;
  parent: string | null;
  task: string | null;
  seq: number;
  expires_at?: string;
}

export interface Receipt extends Summary {
  args: Json;
  request?: Json;
  result: Json;
  usage?: { model: string; turns: number; input_tokens: number; output_tokens: number; estimated?: true };
  lent_by?: string;
  withheld?: true;
  pruned?: true;
  children: string[];
  replay_of: string | null;
  repairs: string | null;
  repaired_by: string[];
  replayed_by: string[];
  replayer?: string;
  linked_states?: Record<string, ReceiptState>;
  headers?: Json;
}

/** A call may be refused before its row is known. */
export const keyOf = ({ key }: Summary): string => key ?? "Unknown row";

export const isOpen = ({ state }: Summary): boolean => state === "pending" || state === "running";
