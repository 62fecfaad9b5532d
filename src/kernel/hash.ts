import { hash, randomFillSync } from "node:crypto";
import { isJsonObject, type Json } from "./json.js";

export const sha256 = (data: string | Uint8Array): string => hash("sha256", data, "hex");

/** RFC 8785, except that an integer too long for a double keeps its digits (which no library does). */
export function canonicalJson(value: Json): string {
  if (typeof value === "bigint") return value.toString();
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(",")}]`;
  if (!isJsonObject(value)) return JSON.stringify(value);
  const members: string[] = [];
  for (const name of Object.keys(value).sort()) {
    const item = value[name];
    if (item !== undefined) members.push(`${JSON.stringify(name)}:${canonicalJson(item)}`);
  }
  return `{${members.join(",")}}`;
}

export const hashJson = (value: Json): string => sha256(canonicalJson(value));

// Every call needs an id and a salt, and one system call for many of them is far cheaper.
const pool = Buffer.alloc(4096);
let poolUsed = pool.length;

export function randomHex(bytes: number): string {
  if (poolUsed + bytes > pool.length) {
    randomFillSync(pool);
    poolUsed = 0;
  }
  poolUsed += bytes;
  return pool.toString("hex", poolUsed - bytes, poolUsed);
}

/** An id that cannot be guessed, and that sorts by time so that its index grows at one end. */
export function newId(prefix: string): string {
  return `${prefix}_${Date.now().toString(36).padStart(9, "0")}${randomHex(10)}`;
}
