import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { describeApi, importOpenApi } from "../support/openapi.js";

async function serve(listener: RequestListener): Promise<string> {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

test("a URL is followed through redirects, and --header goes only to its own origin", async () => {
  const seen: Record<string, unknown> = {};
  const other = await serve((request, response) => {
    seen.other = request.headers["x-key"];
    response.end("{}");
  });
  const own = await serve((request, response) => {
    seen[request.url ?? ""] = request.headers["x-key"];
    if (request.url === "/latest") response.writeHead(302, { location: "/v2/api.json" }).end();
    else if (request.url === "/v2/a.json") response.end("{}");
    else
      response.end(
        JSON.stringify(describeApi({ "/a": { get: { $ref: "a.json" }, put: { $ref: `${other}/b.json` } } })),
      );
  });
  const [{ rows }] = await importOpenApi([`${own}/latest`], { provider: "shop", headers: ["X-Key: k"] });
  expect(rows.map(({ key }) => key)).toEqual(["SHOP_GET_A", "SHOP_PUT_A"]);
  expect(seen).toStrictEqual({ "/latest": "k", "/v2/api.json": "k", "/v2/a.json": "k", other: undefined });
});

test("a refusal points to --header", async () => {
  const url = await serve((_, response) => response.writeHead(401).end());
  await expect(importOpenApi([url], { provider: "shop" })).rejects.toMatchObject({
    message: expect.stringContaining("status 401"),
    fix: expect.stringContaining("--header"),
  });
});

test("a missing file, a folder and a description over the limit are each named", async () => {
  const folder = await mkdtemp(join(tmpdir(), "grammar-openapi-"));
  onTestFinished(() => rm(folder, { recursive: true }));
  await writeFile(
    join(folder, "api #1.json"),
    JSON.stringify(describeApi({ "/a": { get: {}, put: { $ref: "big.json" } } })),
  );
  await writeFile(join(folder, "big.json"), JSON.stringify({ description: "a".repeat(1000) }));
  const load = (name: string, maxBytes?: number) =>
    importOpenApi([join(folder, name)], { provider: "shop", maxBytes });
  expect((await load("api #1.json"))[0].rows).toHaveLength(2);
  await expect(load("api #1.json", 1000)).rejects.toThrow("description_bytes");
  await expect(load("gone.json")).rejects.toThrow("does not exist");
  await expect(load(".")).rejects.toThrow("is a folder");
});
