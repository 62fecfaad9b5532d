import { isJsonObject, parseStored } from "../../../kernel/json.js";
import type { Database } from "../../../kernel/store/store.js";
import { loginSecret, parseAuth, slotsOfCredential } from "../../../kernel/syntax/auth.js";
import { parseHttpTemplate } from "../../../kernel/syntax/http-template.js";
import { slotsOfText } from "../../../kernel/syntax/template.js";

/** Something that a login is for. One that the owner names by address may be of either type. */
export type Resource = { url: URL; type?: "http" | "mcp" };

/** The addresses of the rows that use a login, each as far as its first variable. */
export async function resourcesOfRows(db: Database, name: string): Promise<Resource[]> {
  const rows = await db
    .selectFrom("directory")
    .select(["type", "target", "server", "auth"])
    .where("type", "in", ["http", "mcp"])
    .where("auth", "like", `%${name}%`)
    .orderBy("key")
    .execute();
  return rows.flatMap(({ type, target, server, auth }): Resource[] => {
    const slots = parseAuth(auth).flatMap(slotsOfCredential);
    if (!slots.some((slot) => "secret" in slot && slot.secret === loginSecret(name))) return [];
    if (type === "http") return [{ url: fixedPartOf(target), type }];
    const fields = parseStored(server ?? "null");
    return isJsonObject(fields) && fields.url
      ? [{ url: fixedPartOf(`POST ${fields.url}`), type: "mcp" }]
      : [];
  });
}

function fixedPartOf(target: string): URL {
  const { origin, segments } = parseHttpTemplate(target, "", null);
  const variable = segments.findIndex((parts) => slotsOfText(parts).length > 0);
  const fixed = variable === -1 ? segments : segments.slice(0, variable);
  return new URL(`${origin}/${fixed.map((parts) => parts.join("")).join("/")}`);
}
