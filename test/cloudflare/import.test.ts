import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { realData } from "../support/openapi-directory.js";
import { startServer } from "../support/server.js";

const NOWHERE = "http://127.0.0.1:9";
const list = (count, item) => Array.from({ length: count }, (_, index) => item(index));
const ref = (index) => ({ $ref: `#/components/schemas/S${index}` });

const taking = (schemas, operations = 1) =>
  JSON.stringify({
    openapi: "3.1.0",
    paths: Object.fromEntries(
      list(operations, (index) => [
        `/p${index}`,
        { post: { requestBody: { required: true, content: { "application/json": { schema: ref(0) } } } } },
      ]),
    ),
    components: { schemas: Object.fromEntries(schemas.map((schema, index) => [`S${index}`, schema])) },
  });

const levels = (count, schema) => [...list(count, (index) => schema(ref(index + 1))), { type: "string" }];
const yaml = (lines) => ["openapi: 3.1.0", "paths: {/a: {get: {}}}", ...lines].join("\n");

const TOO_LARGE = {
  "aliases that multiply": yaml([
    "a0: &a0 [x]",
    ...list(40, (at) => `a${at + 1}: &a${at + 1} [*a${at}, *a${at}]`),
  ]),
  "merges that multiply": yaml([
    "a0: &a0 {x: 1}",
    ...list(40, (at) => `a${at + 1}: &a${at + 1} {<<: [*a${at}, *a${at}]}`),
  ]),
  "very many aliases": yaml(["a: &a 1", `b: [${list(50_000, () => "*a")}]`]),
  "very many YAML tokens": yaml([`a: [${list(900_000, () => "[]")}]`]),
  "very many JSON values": `{"openapi":"3.1.0","a":[${list(900_000, () => "{}")}]}`,
  "very many references": taking([{ allOf: list(80_000, () => ref(1)) }, {}]),
  "very many mistakes": yaml(list(40_000, () => "]]]]]]]]]]")),
  "a very long name": JSON.stringify({
    openapi: "3.1.0",
    paths: { [`/${"aB{".repeat(300_000)}`]: { get: {} } },
  }),
  "references that multiply": taking(levels(60, (next) => ({ allOf: [next, next] }))),
  "alternatives that multiply": taking(levels(3, (next) => ({ oneOf: list(400, () => next) }))),
  "a long chain of references": taking(levels(40_000, (next) => next)),
  "one large schema in every row": taking([{ properties: { a: { enum: list(50_000, String) } } }], 2000),
};

test("a description that would take too much is refused, and the server goes on", async () => {
  const server = await startServer();
  for (const [name, text] of Object.entries(TOO_LARGE)) {
    const args = { provider: "shop", base_url: NOWHERE, text };
    expect.soft(await server.dispatch({ key: "DIR_IMPORT_OPENAPI", args }), name).toMatchObject({
      error: "too_large",
      fix: expect.stringContaining("grammar import openapi"),
    });
  }
  const text = taking([{ properties: { name: { type: "string" } } }]);
  const { added } = await server.result("DIR_IMPORT_OPENAPI", { provider: "shop", base_url: NOWHERE, text });
  expect(added).toEqual(["SHOP_POST_P0"]);
});

test.skipIf(!realData)(
  "the largest real descriptions import from an address",
  { tags: ["real-data"] },
  async () => {
    const files = createServer(({ url }, response) =>
      response.end(readFileSync(join(realData, "openapi", url))),
    );
    onTestFinished(() => files.close());
    await once(files.listen(0, "127.0.0.1"), "listening");
    const server = await startServer();
    const counts = await Promise.all(
      ["openai.yaml", "twilio.json"].map(async (name) => {
        const url = `http://127.0.0.1:${files.address().port}/${name}`;
        const args = { provider: name.split(".")[0], base_url: NOWHERE, url };
        return (await server.result("DIR_IMPORT_OPENAPI", args)).added.length;
      }),
    );
    expect(counts).toEqual([288, 197]);
  },
);
