import { describe, expect, test } from "vitest";
import type { InputSchema } from "../../src/kernel/row.js";
import { checkPlacement } from "../../src/kernel/syntax/placement.js";
import { describeApi, firstRow, formDataOf, jsonBody, postRow } from "../support/openapi.js";

const LIST = ["blue", "black"];
const OBJECT = { R: 100, G: 200 };

const withParameter = (parameter: object, path = "/things") =>
  firstRow(describeApi({ [path]: { get: { parameters: [{ name: "color", schema: {}, ...parameter }] } } }));
const withBody = (mediaType: string, properties: object, encoding?: object) =>
  postRow({
    requestBody: { content: { [mediaType]: { schema: { type: "object", properties }, encoding } } },
  });
const refusalOf = (argument: string) =>
  expect.objectContaining({ code: "bad_arguments", details: { argument } });

describe("parameters", () => {
  test.each([
    ["simple", false, "blue,black", "R,100,G,200"],
    ["simple", true, "blue,black", "R=100,G=200"],
    ["label", false, ".blue,black", ".R,100,G,200"],
    ["label", true, ".blue.black", ".R=100.G=200"],
    ["matrix", false, ";color=blue,black", ";color=R,100,G,200"],
    ["matrix", true, ";color=blue;color=black", ";R=100;G=200"],
  ])("in the path, style %s, explode %s", async (style, explode, list, object) => {
    const row = await withParameter({ in: "path", style, explode }, "/{color}");
    expect([LIST, OBJECT].map((color) => row.send({ color }).path)).toEqual([`/v1/${list}`, `/v1/${object}`]);
  });

  test.each([
    [{}, LIST, "color=blue&color=black"],
    [{}, OBJECT, "R=100&G=200"],
    [{}, "a&b=c #é", "color=a%26b%3Dc%20%23%C3%A9"],
    [{}, null, ""],
    [{ explode: false }, ["a,b", "c"], "color=a%2Cb,c"],
    [{ style: "spaceDelimited" }, LIST, "color=blue%20black"],
    [{ style: "pipeDelimited" }, LIST, "color=blue%7Cblack"],
    [{ style: "deepObject" }, { a: { b: [1] } }, "color%5Ba%5D%5Bb%5D%5B0%5D=1"],
    [{ schema: undefined, content: { "application/json": {} } }, { a: 1 }, "color=%7B%22a%22%3A1%7D"],
  ])("in the query, %j with %j", async (parameter, color, query) => {
    expect((await withParameter({ in: "query", ...parameter })).send({ color }).query.join("&")).toBe(query);
  });

  test("a path value stays within its segment", async () => {
    const row = await withParameter({ in: "path" }, "/docs/{color}");
    expect(row.send({ color: "a/b?c" }).path).toBe("/v1/docs/a%2Fb%3Fc");
    expect(row.send({ color: "%2e%2e" }).path).toBe("/v1/docs/%252e%252e");
    for (const color of ["..", ".", "", null, []])
      expect(() => row.send({ color })).toThrow(refusalOf("color"));
  });

  test("allowReserved keeps slashes, but no dot segment", async () => {
    const row = await withParameter({ in: "path", allowReserved: true }, "/{color}");
    expect(row.send({ color: "a/b c" }).path).toBe("/v1/a/b%20c");
    expect(() => row.send({ color: "a/../b" })).toThrow(refusalOf("color"));
  });

  test("headers and cookies", async () => {
    const parameters = [
      { in: "header", name: "X-Tags" },
      { in: "cookie", name: "lang" },
      { in: "cookie", name: "id" },
    ];
    const row = await postRow({ parameters });
    expect(row.send({ "X-Tags": LIST, lang: "fr", id: "a=; b" }).headers).toEqual({
      "x-tags": "blue,black",
      cookie: "lang=fr; id=a=%3B%20b",
    });
    expect(() => row.send({ "X-Tags": "a\r\nHost: b" })).toThrow(refusalOf("X-Tags"));
  });

  test("a default is told, never sent", async () => {
    const row = await withParameter({ in: "query", schema: { type: "integer", default: 20 } });
    expect(row.schema.properties.color).toEqual({
      type: "integer",
      description: "Default: 20.",
      "x-in": "query",
    });
    expect(row.send({}).query).toEqual([]);
  });

  test("names that clash, or that clients refuse, keep their names on the wire", async () => {
    const parameters = ["id", "Date<", "Date>", "filter[a]", "$top", "__proto__"].map((name) => ({
      in: "query",
      name,
    }));
    const row = await postRow({ parameters, requestBody: jsonBody({ properties: { id: {} } }) });
    expect(row.schema["x-arg-order"].toSorted()).toEqual([
      "Date_gt",
      "Date_lt",
      "__proto___query",
      "filter_a",
      "id",
      "id_body",
      "top",
    ]);
    expect(row.send({ id: 1, id_body: 2, top: 3 })).toMatchObject({
      query: ["id=1", "%24top=3"],
      body: '{"id":2}',
    });
  });
});

describe("bodies", () => {
  test("a body that is no object is one argument", async () => {
    const row = await postRow({ requestBody: jsonBody({ type: "array", items: { type: "integer" } }) });
    expect(row.schema.required).toEqual(["body"]);
    expect(row.send({ body: [5, 9007199254741001n] }).body).toBe("[5,9007199254741001]");
  });

  test("an open object takes more members, and a needed body is sent even when empty", async () => {
    const row = await postRow({
      requestBody: jsonBody({ properties: { a: {} }, additionalProperties: true }),
    });
    expect(row.send({ a: null, other_fields: { a: null, b: 2 } }).body).toBe('{"a":null,"b":2}');
    expect(() => row.send({ a: null, other_fields: { a: 1 } })).toThrow(refusalOf("other_fields"));
    expect(row.send({}).body).toBe("{}");
  });

  test("a form", async () => {
    const object = { type: "object" };
    const row = await withBody(
      "application/x-www-form-urlencoded",
      { text: {}, tags: {}, plain: object, deep: object, spread: object },
      { deep: { style: "deepObject" }, spread: { style: "form" } },
    );
    const sent = row.send({ text: "a&b\n", tags: LIST, plain: { a: 1 }, deep: { a: 1 }, spread: { b: 2 } });
    expect([...(await formDataOf(sent))]).toEqual([
      ["text", "a&b\n"],
      ["tags", "blue"],
      ["tags", "black"],
      ["plain", '{"a":1}'],
      ["deep[a]", "1"],
      ["b", "2"],
    ]);
  });

  test("multipart keeps exact bytes, and takes text for a file", async () => {
    const file = { type: "string", format: "binary" };
    const row = await withBody("multipart/form-data", {
      file,
      more: { type: "array", items: file },
      meta: {},
    });
    const args = { file: { mime_type: "image/png", base64: "AP8=" }, more: ["a\nb"], meta: { a: 1 } };
    expect(row.accepts(args)).toBe(true);
    const form = await formDataOf(row.send(args));
    const [image, text] = [form.get("file"), form.get("more")] as File[];
    expect([image.name, image.type, [...new Uint8Array(await image.arrayBuffer())]]).toEqual([
      "file.png",
      "image/png",
      [0, 255],
    ]);
    expect([await text.text(), form.get("meta")]).toEqual(["a\nb", '{"a":1}']);
    expect(() => row.send({ file: { mime_type: "a/b", base64: "not base64!" } })).toThrow(refusalOf("file"));
    expect(() => row.send({ file: { mime_type: "a/b\r\nX: y", base64: "" } })).toThrow(refusalOf("file"));
  });

  test("a binary body takes the caller's type where the description leaves a choice", async () => {
    const row = await postRow({ requestBody: { content: { "image/*": {} } } });
    const { headers, body } = row.send({ body: { mime_type: "image/png", base64: "iVA=" } });
    expect([headers["content-type"], body]).toEqual(["image/png", Buffer.from([0x89, 0x50])]);
  });

  test("Swagger 2.0 parameters, forms and files", async () => {
    const parameters = [
      { in: "query", name: "csv", type: "array", items: { type: "string" } },
      { in: "query", name: "multi", type: "array", collectionFormat: "multi" },
      { in: "formData", name: "file", type: "file", required: true },
    ];
    const row = await firstRow({
      swagger: "2.0",
      host: "shop.example",
      basePath: "/v2",
      produces: ["application/xml", "application/json"],
      paths: { "/a": { post: { parameters } } },
    });
    const sent = row.send({ csv: LIST, multi: LIST, file: "hi" });
    expect([row.target, sent.query.join("&"), sent.headers.accept]).toEqual([
      "POST https://shop.example/v2/a",
      "csv=blue,black&multi=blue&multi=black",
      "application/json",
    ]);
    expect((await formDataOf(sent)).get("file")).toMatchObject({ size: 2 });
  });
});

test.each([
  ["GET https://a.example/", { "x-in": "url" }, /x-in that is not one of/],
  ["GET https://a.example/", { "x-in": "query", "x-style": "matrix" }, /x-style/],
  ["GET https://a.example/", { "x-in": "header", "x-name": "Host" }, /cannot be sent as the header/],
  ["GET https://a.example/", { "x-in": "path" }, /no \{a\}/],
  ["GET https://a.example/{a}", { "x-in": "path" }, /must be required/],
  ["GET https://a.example/{b}", { "x-in": "query" }, /fills \{b\}/],
  [
    "GET https://a.example/",
    { "x-in": "querystring", "x-encoding": { b: { "x-style": "label" } } },
    /x-style/,
  ],
])("checkPlacement refuses %s with %j", (target, a, problem) => {
  const schema: InputSchema = { type: "object", properties: { a }, "x-arg-order": ["a"] };
  expect(checkPlacement(target, schema)).toEqual([expect.stringMatching(problem)]);
});
