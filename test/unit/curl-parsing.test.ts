// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are shell variables and vault names
import fc from "fast-check";
import { expect, test } from "vitest";
import { convertCurl } from "../../src/features/import/curl/convert.js";
import { splitCommand } from "../../src/features/import/curl/shell.js";
import { GrammarError } from "../../src/kernel/errors.js";

const SEEDED = { seed: 7, numRuns: 1500 };
const convert = (command) => convertCurl(command, { key: "K" });
const textOf = (units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 12 });

const QUOTINGS = [
  (word) => `'${word.replaceAll("'", "'\\''")}'`,
  (word) => `"${word.replace(/[$`"\\]/g, "\\$&")}"`,
  (word) => `$'${[...Buffer.from(word)].map((byte) => `\\x${byte.toString(16).padStart(2, "0")}`).join("")}'`,
  (word) => `$'${word.replace(/['\\]/g, "\\$&").replaceAll("\n", "\\n")}'`,
  (word) => word.replace(/[^\w\n]/gu, "\\$&").replaceAll("\n", "'\n'") || "''",
];
const word = textOf([..."aZ0 \t\n'\"\\$`^#|&;<>(){}=-%é“’😀"]);

test("words come back from every way of quoting and joining them", () => {
  const gap = fc.constantFrom(" ", "\t", " \\\n  ", " \\\r\n", " ^\r\n ", " `\n", " \\ \n");
  fc.assert(
    fc.property(fc.array(fc.tuple(word, fc.constantFrom(...QUOTINGS), gap)), (parts) => {
      const text = `$ curl${parts.map(([each, quote, space]) => space + quote(each)).join("")} end`;
      expect(splitCommand(text).words).toEqual(["curl", ...parts.map(([each]) => each), "end"]);
    }),
    SEEDED,
  );
});

test("an apostrophe inside curled quotes does not end them", () => {
  expect(splitCommand("curl -d ‘it’s here’ h").words).toEqual(["curl", "-d", "it’s here", "h"]);
});

test("words come back from cmd's quoting", () => {
  const quote = (each) =>
    `^"${each
      .replace(/(\\*)("|$)/g, (_, slashes, end) => slashes + slashes + (end && '\\"'))
      .replace(/[^\w\s]/gu, "^$&")
      .replaceAll("\n", "^\n\n")}^"`;
  fc.assert(
    fc.property(fc.array(word, { minLength: 1 }), (words) => {
      expect(splitCommand(`curl ${words.map(quote).join(" ^\r\n  ")}`).words).toEqual(["curl", ...words]);
    }),
    SEEDED,
  );
});

test("any text gives a row or a refusal", () => {
  const options = ["-d", "-H", "-F", "-u", "-G", "-b", "--json", "--data-urlencode", "-X"].map(
    (name) => ` ${name} `,
  );
  const noise = textOf([
    ..."'\"\\$^{}[]:=&%@?/<> \n\ud800“",
    "a",
    "token",
    "$A",
    "$'",
    "\\x",
    "%ff",
    "__proto__",
    ...options,
  ]);
  const pair = fc.tuple(fc.constantFrom(...options), noise).map(([name, value]) => name + QUOTINGS[0](value));
  fc.assert(
    fc.property(fc.array(fc.oneof(noise, pair, pair), { maxLength: 3 }), (parts) => {
      try {
        expect(convert(`curl http://127.0.0.1/${parts.join("")}`).row.type).toBe("http");
      } catch (error) {
        expect(error).toBeInstanceOf(GrammarError);
      }
    }),
    { ...SEEDED, numRuns: 2000 },
  );
});

test("a long run of one thing is read or refused, and does not hang", () => {
  for (const unit of ["a", "\\", " ", "\n", "{", "{,", "<a ", "${", "‘", "a=", "?a", "eyJ", "A_", '"', "["])
    for (const frame of [
      "curl h/X",
      "curl 'h/X'",
      "curl h -d 'X'",
      "curl h -H 'Token: X'",
      'curl ^"X',
      "curl hXa",
    ]) {
      try {
        convert(frame.replace("X", () => unit.repeat(90_000 / unit.length)));
      } catch (error) {
        expect(error, frame + unit).toBeInstanceOf(GrammarError);
      }
    }
});

test.each([
  "```sh\r\n# Add one\r\n$ curl http://h/a \\\r\n  -H 'X-A: b c' \\\r\n  -d '{\"n\":1}'\r\n```\r\n",
  "\uFEFFcurl.exe “http://h/a” -H ‘X-A: b c’ -d ‘{“n”:1}’",
  'curl ^"http://h/a^" ^\r\n -H ^"X-A: b c^" ^\r\n --data-raw ^"^{^\\^"n^\\^":1^}^"',
  'curl http://h/a ^\n -H "X-A: b c" ^\n -d "{\\"n\\":1}"',
  "curl\u00a0http://h/a # the address\n  -H 'X-A: b c' \\ -d '{\"n\":1}';",
])("%j reads like the plain command", (pasted) => {
  expect(convert(pasted)).toEqual(convert("curl http://h/a -H 'X-A: b c' -d '{\"n\":1}'"));
});

test.each([
  ['-H "Authorization: Bearer $my_token"', "bearer:MY_TOKEN"],
  ["-H 'Authorization: Bearer $TOKEN'", "bearer:TOKEN"],
  ["-H 'Authorization: Bearer <your token>'", "bearer:K_TOKEN"],
  ["-H 'x-api-key: YOUR_API_KEY'", 'headers:{"x-api-key":"${K_API_KEY}"}'],
  ["-u $KEY:", "basic:KEY"],
  ['-u "$NAME:${PASS}"', "basic:NAME:PASS"],
])("%s names a secret and stores none", (option, auth) => {
  const { row, secrets } = convert(`curl http://h/ ${option}`);
  expect([row.auth, secrets.filter(({ value }) => value)]).toEqual([auth, []]);
});

test.each([
  ['-H "A: $(cat hunter2)"', "substitution"],
  ["-d `hunter2`", "substitution"],
  ["-d @- < hunter2", "reads input"],
  ["-H @hunter2", "--header"],
  ["-b hunter2", "--cookie"],
  ["--data-urlencode a@hunter2", "--data-urlencode"],
  ["--proxy=hunter2", "--proxy"],
  ["-sKhunter2", "-K"],
  ["--digest -u a:hunter2", "--digest"],
  ["-H Authorization: Bearer hunter2", "3 words"],
  ["-H 'Host: hunter2'", "Host"],
  ["-I -d a=hunter2", "-I cannot"],
  ["-G -X POST -d @hunter2", "-G cannot"],
  ["-X CONNECT", "--request"],
  ["-F password=hunter2", "--form"],
  ["-d 'hunter2", "never closed"],
])("%s is refused by name, without its value", (option, cause) => {
  expect(() => convert(`curl http://h/ ${option}`)).toThrow(cause);
  expect(() => convert(`curl http://h/ ${option}`)).not.toThrow("hunter2");
});

test.each([
  ["-k", "--insecure"],
  ["| jq .", "|"],
  ["&& echo done", "&"],
  ["-d @body.json", "not read"],
  ["-F photo=@a.png", "not read"],
])("%s is warned of", (option, cause) => {
  expect(convert(`curl http://h/ ${option}`).notes).toEqual([expect.stringContaining(cause)]);
});
