import { isJsonObject, type Json, type JsonObject } from "../../kernel/json.js";

export const objectOr = (node: Json | undefined): JsonObject => (isJsonObject(node) ? node : {});

export const stringsOf = (node: Json | undefined): string[] =>
  [node].flat().filter((item) => typeof item === "string");
