import { block, startServer } from "./server.js";
import { startUpstream } from "./upstream.js";

export const scriptRow = (key, code, ARGS = "none", fields = {}) => ({
  key,
  type: "fn",
  target: "script",
  content: block({ ARGS }, code),
  ...fields,
});

export const runScript = (client, code, input, headers) =>
  client.dispatch({ key: "SCRIPT_RUN", args: { code, input } }, headers);

/** A server with a small API behind it: ITEMS pages, NOTE writes and WIPE destroys. `sent` is what that API has had. */
export async function startShop(settings, beforeAnswer = () => {}) {
  const server = await startServer(settings);
  const upstream = await startUpstream(async (request, response) => {
    await beforeAnswer(request);
    const [, path, value] = request.url.split("/");
    if (path !== "items") return { [path]: value, count: upstream.requests.length };
    if (value === "404") return response.writeHead(404).end("No such page.");
    if (value < 3) response.setHeader("link", `</items/${Number(value) + 1}>; rel="next"`);
    return [value * 10, value * 10 + 1];
  });
  await server.setSecret("SHOP_KEY", "the-shop's-secret");
  for (const [key, method] of Object.entries({ ITEMS: "GET", NOTE: "POST", WIPE: "DELETE" }))
    await server.putRow({
      key,
      type: "http",
      target: `${method} ${upstream.url}/${key.toLowerCase()}/$1`,
      auth: "bearer:SHOP_KEY",
      content: block({ ARGS: "$1 = what" }),
    });
  return { server, sent: () => upstream.requests.map(({ url }) => url.slice(1)) };
}
