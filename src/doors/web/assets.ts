import type { Context } from "hono";
import type { Host } from "../../kernel/host/host.js";

const TYPES: Record<string, string> = { js: "text/javascript", css: "text/css", svg: "image/svg+xml" };

export async function serveAsset(readAsset: Host["readAsset"], context: Context): Promise<Response> {
  const [name, extension = ""] =
    /^(?:console\/)?[a-z-]+\.(js|css|svg)$/.exec(context.req.param("name") ?? "") ?? [];
  const text = name && (await readAsset(name));
  if (!text) return context.notFound();
  return new Response(text, {
    headers: {
      "content-type": `${TYPES[extension]}; charset=utf-8`,
      "cache-control": "no-cache",
      "x-content-type-options": "nosniff",
    },
  });
}
