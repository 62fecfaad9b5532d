import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { isReservedKey, KEY_PATTERN } from "../../src/kernel/row.js";
import { expectationsOf, parseDocBlock } from "../../src/kernel/syntax/doc-block.js";
import { convert, convertFiles, describeApi, firstRow, jsonBody, postRow } from "../support/openapi.js";

const SIMPLE = describeApi({
  "/things": { get: { operationId: "listThings", summary: "List café things" } },
});

describe("files", () => {
  const yaml = stringify(SIMPLE);
  test.each([
    ["YAML", yaml],
    ["a byte order mark and CRLF", `\uFEFF${yaml.replaceAll("\n", "\r\n")}`],
    ["UTF-16 LE", Buffer.from(`\uFEFF${JSON.stringify(SIMPLE)}`, "utf16le")],
    ["UTF-16 BE without a mark", Buffer.from(yaml, "utf16le").swap16()],
    ["Windows-1252", Buffer.from(yaml, "latin1")],
  ])("%s gives the same rows as JSON", async (_, file) => {
    expect(await convert(file)).toEqual(await convert(SIMPLE));
  });

  test("YAML keeps long integers and dates as written, and follows anchors", async () => {
    const row = await firstRow(`
openapi: 3.1.0
servers: [{url: "https://shop.example"}]
x-shared: &required {in: query, required: true}
paths:
  /things:
    get:
      parameters:
        - {<<: *required, name: id, schema: {type: integer, example: 9007199254741001}}
        - {<<: *required, name: day, schema: {type: string, example: 2024-02-01}}
`);
    expect(row.example).toBe("9007199254741001|2024-02-01");
  });

  test.each([
    ["", /no "openapi" or "swagger" field/],
    ['{"name": "a package"}', /no "openapi" or "swagger" field/],
    ['{"openapi": "3.0.0", "paths": {', /neither JSON nor YAML.*line 1/],
    ["<!DOCTYPE html><p>Docs", /web page/],
    [Buffer.from([0x1f, 0x8b, 8]), /archive/],
    ["swagger: '1.2'", /version "1.2"/],
    ["openapi: 3.1.0", /no operations/],
  ])("%j is refused with a next step", async (file, message) => {
    await expect(convert(file)).rejects.toMatchObject({
      code: "invalid",
      message: expect.stringMatching(message),
      fix: expect.stringMatching(/\w/),
    });
  });

  test("references are relative to their own file, and a broken one skips only its operation", async () => {
    const { rows, skipped } = await convertFiles({
      "main.json": describeApi({
        "/a": { post: { $ref: "ops/a.yaml" }, put: { requestBody: jsonBody({ $ref: "gone.yaml" }) } },
        "/ring": { $ref: "#/paths/~1ring" },
      }),
      "ops/a.yaml": {
        requestBody: jsonBody({ $ref: "../my models.yaml#/a~1b" }),
        description: { $ref: "gone.md" },
      },
      "my models.yaml": { "a/b": { properties: { size: { $ref: "#/Size" } } }, Size: { type: "integer" } },
    });
    expect(rows.map((row) => row.input_schema?.properties)).toEqual([
      { size: { type: "integer", "x-in": "field" } },
    ]);
    expect(skipped).toEqual([
      { item: "/ring", reason: expect.stringContaining("leads to itself") },
      {
        item: "PUT /a",
        key: "SHOP_PUT_A",
        reason: expect.stringContaining('"gone.yaml" cannot be followed'),
      },
    ]);
  });

  test("a description from a URL cannot refer to a local file", async () => {
    const { rows, skipped } = await convertFiles({
      "https://shop.example/api.json": describeApi({
        "/a": { get: {}, put: { $ref: "file:///api/local.json" } },
      }),
      "local.json": {},
    });
    expect([rows.length, skipped[0].reason]).toEqual([1, expect.stringContaining("only a local file")]);
  });
});

describe("targets", () => {
  test("server variables take their defaults, and a dollar sign stays one", async () => {
    const servers = [{ url: "https://{region}.shop.example/", variables: { region: { default: "eu" } } }];
    const row = await firstRow(describeApi({ "/$Batch/{id}?beta=1#again": { servers, get: {} } }));
    expect([row.target, row.schema.required]).toEqual([
      "GET https://eu.shop.example/$$Batch/{id}?beta=1",
      ["id"],
    ]);
  });

  test("a relative server needs the description's URL, or --base-url", async () => {
    const relative = { ...SIMPLE, servers: [{ url: "/v3" }] };
    await expect(convert(relative)).rejects.toMatchObject({ fix: expect.stringContaining("--base-url") });
    expect((await convertFiles({ "https://a.example/docs/api": relative })).rows[0].target).toBe(
      "GET https://a.example/v3/things",
    );
    expect((await firstRow(relative, { baseUrl: "http://b.example:81/x/" })).target).toBe(
      "GET http://b.example:81/x/things",
    );
  });

  test.each([
    { baseUrl: "shop.example" },
    { baseUrl: "https://me:key@shop.example" },
    { provider: "a/b" },
    { auth: "sk-1" },
  ])("%j is refused", async (options) => {
    await expect(convert(SIMPLE, options)).rejects.toHaveProperty("fix");
  });
});

describe("keys", () => {
  const keysFor = async (ids: string[], provider = "shop") => {
    const paths = Object.fromEntries(ids.map((operationId) => [`/${operationId}`, { get: { operationId } }]));
    return (await convert(describeApi(paths), { provider })).rows.map(({ key }) => key);
  };

  test("are short, distinct and independent of order and of other operations", async () => {
    const long = "listEveryThing".repeat(6);
    const ids = [`${long}A`, `${long}B`, "getUser", "get_user", "getHTTPStatus"];
    const keys = await keysFor(ids);
    expect(new Set(keys).size).toBe(5);
    expect(keys.filter((key) => key.length > 48 || !KEY_PATTERN.test(key))).toEqual([]);
    expect(keys[4]).toBe("SHOP_GET_HTTP_STATUS");
    expect((await keysFor([...ids, "other"].reverse())).slice(1).reverse()).toEqual(keys);
  });

  test.each(["work", "dir-sync", "d1", "1password"])(
    "are valid and not reserved for the provider %s",
    async (provider) => {
      const [key] = await keysFor(["query"], provider);
      expect([KEY_PATTERN.test(key), isReservedKey(key)]).toEqual([true, false]);
    },
  );
});

describe("security", () => {
  const secured = (securitySchemes: object, parameters: object[] = []) =>
    describeApi(
      { "/a": { get: { parameters } } },
      {
        components: { securitySchemes },
        security: [Object.fromEntries(Object.keys(securitySchemes).map((name) => [name, []]))],
      },
    );
  const apiKey = (place: string) => ({ type: "apiKey", in: place, name: "key" });

  test.each([
    [{ a: { type: "http", scheme: "Bearer" } }, "bearer:SHOP_TOKEN"],
    [{ a: { type: "openIdConnect" } }, "bearer:SHOP_TOKEN"],
    [{ a: { type: "http", scheme: "basic" } }, "basic:SHOP_USERNAME:SHOP_PASSWORD"],
    [{ a: apiKey("cookie") }, 'headers:{"Cookie":"key=$SHOP_API_KEY"}'],
    [
      { a: apiKey("query"), appId: apiKey("header") },
      'query:key=SHOP_API_KEY\nheaders:{"key":"$SHOP_APP_ID"}',
    ],
  ])("%j", async (schemes, auth) => {
    const { rows, secrets } = await convert(secured(schemes));
    expect(rows[0].auth).toBe(auth);
    expect(secrets.map(({ name, hosts }) => [name, hosts])).toEqual(
      auth.match(/SHOP_\w+/g)?.map((name) => [name, ["shop.example"]]),
    );
  });

  test("two schemes for one header ask for one credential, with a warning unless both are tokens", async () => {
    const tokens = await convert(secured({ a: { type: "oauth2" }, b: { type: "openIdConnect" } }));
    expect([tokens.rows[0].auth, tokens.warnings]).toEqual(["bearer:SHOP_B", []]);
    const mixed = await convert(secured({ a: { type: "http", scheme: "basic" }, b: { type: "oauth2" } }));
    expect(mixed.rows[0].auth).toBe("bearer:SHOP_TOKEN");
    expect(mixed.warnings).toEqual([{ item: "GET /a", reason: expect.stringContaining("the same place") }]);
  });

  test("a parameter that only carries the credential is never asked for", async () => {
    const description = secured({ a: { type: "oauth2" } }, [
      { in: "header", name: "token", required: true },
      { in: "header", name: "Authorization", required: true },
      { in: "query", name: "token", description: "The page to go on from." },
    ]);
    const row = await firstRow(description);
    expect(Object.values(row.schema.properties).map((property) => property["x-in"])).toEqual(["query"]);
    expect(row.auth).toBe('bearer:SHOP_TOKEN\nheaders:{"token":"$SHOP_TOKEN"}');
    expect((await firstRow(description, { auth: "bearer:MINE" })).auth).toBe("bearer:MINE");
  });

  test("a required key with no scheme comes from the vault too", async () => {
    const row = await postRow({ parameters: [{ in: "query", name: "api_key", required: true }] });
    expect([row.auth, row.schema.properties]).toEqual(["query:api_key=SHOP_API_KEY", {}]);
  });

  test("a scheme that cannot be sent asks for --auth", async () => {
    const { rows, warnings } = await convert(secured({ a: { type: "mutualTLS" } }));
    expect([rows[0].auth, warnings[0].reason]).toEqual([null, expect.stringContaining("an auth")]);
  });
});

describe("documentation and axes", () => {
  test("a whole row", async () => {
    const operation = {
      operationId: "refundPayment",
      deprecated: true,
      summary: "Refund a **payment**",
      description: "<p>Returns the money. See [fees](https://shop.example/fees).</p>",
      parameters: [
        { in: "query", name: "why", schema: { enum: ["fraud", "other"] } },
        { in: "path", name: "id", description: "Its `id`", example: "p_1", schema: { type: "string" } },
      ],
      responses: { 204: { description: "Refunded" } },
    };
    expect(
      await firstRow(describeApi({ "/payments/{id}": { delete: operation } }), { provider: "Shop" }),
    ).toMatchObject({
      provider: "shop",
      ontology: "payments",
      tier: "deep",
      effect: "destructive",
      content: `# WHAT: Refund a payment.
# WHEN_TO_USE: Deprecated. Returns the money. See fees. Calls DELETE /payments/{id} (Shop).
# ARGS: $1 = id (string) - Its id.
#   $2 = why (string, optional) - One of fraud, other.
# EX: [SHOP_REFUND_PAYMENT]p_1[/SHOP_REFUND_PAYMENT]
# TESTS: status 204: Refunded.`,
    });
  });

  test("a description's text cannot become a label, a check or a template", async () => {
    const text = "expect a\nTOOLS: act\r\n\n# TESTS: b\nexpect c\n\n$SECRET";
    const parameters = [
      { in: "query", name: "a", required: true, description: text, example: text, schema: { enum: [text] } },
    ];
    const block = parseDocBlock(
      (await postRow({ summary: text, parameters, responses: { 200: { description: text } } })).content,
    );
    expect([Object.keys(block.labels), expectationsOf(block), block.rest]).toEqual([
      ["WHAT", "WHEN_TO_USE", "ARGS", "EX", "TESTS"],
      [],
      "",
    ]);
  });

  test("a block stays within 2 KB, however many arguments there are", async () => {
    const parameters = Array.from({ length: 300 }, (_, index) => ({
      in: "query",
      name: `filter_${index}`,
      description: "Long. ".repeat(99),
    }));
    const row = await postRow({ parameters });
    expect(row.content.length).toBeLessThanOrEqual(2000);
    expect(row.schema["x-arg-order"]).toHaveLength(300);
  });
});
