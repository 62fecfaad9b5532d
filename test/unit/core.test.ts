import fc from "fast-check";
import { expect, test } from "vitest";
import { canonicalJson } from "../../src/kernel/hash.js";
import { parseJson, stringifyJson } from "../../src/kernel/json.js";
import { DEFAULT_LIMITS } from "../../src/kernel/limits.js";
import { resultOfBytes } from "../../src/kernel/media.js";
import { SearchIndex } from "../../src/kernel/search/index.js";
import { compileSelect } from "../../src/kernel/select.js";
import { compileValidator } from "../../src/kernel/validation/validator.js";
import { hostMatches, normalHost } from "../../src/kernel/vault/hosts.js";
import { Secrets } from "../../src/kernel/vault/secrets.js";

fc.configureGlobal({ seed: 20_261_225, numRuns: 300 });

test("integers of any length keep their digits, beside any other JSON", () => {
  fc.assert(
    fc.property(fc.bigInt(), fc.json({ maxDepth: 3, stringUnit: "binary" }), (integer, other) => {
      const text = `[${integer},${JSON.stringify(JSON.parse(other))}]`;
      expect(stringifyJson(parseJson(text))).toBe(text);
    }),
  );
});

test("JSON with a long integer reads like any other", () => {
  const text = '{"__proto__":{"a":1},"isLosslessNumber":true,"toJSON":1,"id":12345678901234567890}';
  expect(stringifyJson(parseJson(text))).toBe(text);
  expect(parseJson('{"a":1,"a":12345678901234567890}')).toEqual({ a: 12345678901234567890n });
});

test("canonical JSON sorts by UTF-16 unit and writes numbers as ECMAScript does", () => {
  expect(canonicalJson({ "\ufb33": 1e21, "😀": 0.000001, 10: -0, 9: [null], a: undefined })).toBe(
    '{"10":0,"9":[null],"😀":0.000001,"\ufb33":1e+21}',
  );
});

test("select compares long integers, sees no prototype, and refuses to grow without bound", () => {
  const value = { items: [{ id: 9007199254741001n }, { id: 3 }] };
  expect(compileSelect("items[?id > `9007199254741000`].to_string(id)")(value)).toEqual(["9007199254741001"]);
  expect(compileSelect("constructor")(value)).toBeNull();
  expect(() => compileSelect(Array(100).fill("[@,@]").join("|"))(value)).toThrow("too large");
});

test.each([
  ["API.Example.com", "https://api.example.com:8443/x", true],
  ["api.example.com", "https://api.example.com.evil.test/", false],
  ["example.com", "https://api.example.com/", false],
  ["*.example.com", "https://a.b.example.com/", true],
  ["*.example.com", "https://badexample.com/", false],
  ["example.com:443", "https://example.com/", true],
  ["example.com:443", "http://example.com/", false],
  ["[::1]", "http://[::1]:9/", true],
])("a secret for %s may go to %s: %s", (host, url, allowed) => {
  expect(hostMatches(normalHost(host), new URL(url))).toBe(allowed);
});

test("any secret is blanked plain, percent-encoded, in JSON and at any place in base64", () => {
  fc.assert(
    fc.property(fc.string({ minLength: 8, unit: "grapheme" }), fc.nat(5), (value, lead) => {
      const secrets = new Secrets([{ name: "KEY", value, hosts: [] }]);
      for (const echo of [value, encodeURIComponent(value), JSON.stringify(value).slice(1, -1)])
        expect(secrets.redact(echo)).toContain("[secret:KEY]");
      for (const alphabet of ["base64", "base64url"]) {
        expect(secrets.redact(Buffer.from(`${"x".repeat(lead)}${value}!`).toString(alphabet))).toContain(
          "[secret:KEY]",
        );
      }
    }),
    { numRuns: 40 },
  );
});

test("the longest secret that the vault takes is blanked whole", () => {
  const value = Array.from({ length: 700 }, (_, line) => `!@#$%é*${line}\n`).join("");
  expect(new Secrets([{ name: "KEY", value, hosts: [] }]).redact(value).replaceAll("[secret:KEY]", "")).toBe(
    "",
  );
});

test("a short secret is redacted only as a whole word, and a number as well as text", () => {
  const secrets = new Secrets([
    { name: "CODE", value: "pid", hosts: [] },
    { name: "PIN", value: "123456", hosts: [] },
  ]);
  expect(secrets.redact(["rapid pid", 123456, 12345])).toEqual([
    "rapid [secret:CODE]",
    "[secret:PIN]",
    12345,
  ]);
});

test("an index ranks the same whatever changes led to its contents", () => {
  const text = fc
    .array(fc.constantFrom("send", "sending", "mail", "list", "user", "the"), { maxLength: 6 })
    .map((words) => words.join(" "));
  const change = fc.tuple(
    fc.constantFrom("A", "B", "C", "D"),
    fc.option(fc.tuple(text, text, text, text, text)),
  );
  fc.assert(
    fc.property(fc.array(change), text, (changes, query) => {
      const [changed, fresh] = [new SearchIndex(), new SearchIndex()];
      for (const [key, fields] of changes) fields ? changed.setFields(key, fields) : changed.delete(key);
      for (const [key, fields] of [...new Map(changes)].reverse()) if (fields) fresh.setFields(key, fields);
      expect(changed.search(query, 5, () => true)).toEqual(fresh.search(query, 5, () => true));
    }),
  );
});

test("long integers sort and stay distinct, and numbers that cannot be kept are refused", async () => {
  const ids = [9007199254741003n, 5, 9007199254741001n];
  const rows = ids.map((id) => ({ id }));
  expect(compileSelect("[sort_by(@, &id)[].id, max([].id), min_by(@, &id)]")(rows)).toEqual([
    [5, ids[2], ids[0]],
    ids[0],
    { id: 5 },
  ]);
  const validate = await compileValidator({ type: "array", uniqueItems: true });
  expect(validate([1234567890123456789n, 1234567890123456790n])).toBeUndefined();
  expect(
    validate([
      { a: 1, b: 2 },
      { b: 2, a: 1 },
    ])?.message,
  ).toContain("duplicate");
  expect(() => parseJson('{"amount": 1e999}')).toThrow("out of range");
  expect(() => parseJson("1".repeat(10_001))).toThrow("digits");
  expect(() => compileSelect("trim(@)")(" a ")).toThrow("not supported");
});

test.each([
  ["Bot k3y-of-the-bot", "Invalid token k3y-of-the-bot"],
  ["alice:pa55word", "alice sent pa55word"],
  ["session=abc123def; theme=dark", "bad session abc123def"],
  ["padded-key \n", "Bearer padded-key"],
])("the key within %j is blanked when echoed alone", (value, echo) => {
  expect(new Secrets([{ name: "KEY", value, hosts: [] }]).redact(echo)).toBe(
    echo.replace(/\S+$/, "[secret:KEY]"),
  );
});

test("text that only looks like deep JSON stays text, and real JSON past the limit says that it ran", async () => {
  const log = `[1/2] start\n${"\u001b[32mok\u001b[0m\n".repeat(120)}`;
  expect(await resultOfBytes(Buffer.from(log), "text/plain", DEFAULT_LIMITS)).toBe(log);
  const deep = Buffer.from("[".repeat(101) + "]".repeat(101));
  await expect(resultOfBytes(deep, "application/json", DEFAULT_LIMITS)).rejects.toThrow(
    expect.objectContaining({ details: expect.objectContaining({ ran: true }) }),
  );
});
