import { expect, test } from "vitest";
import { joinBody } from "../../src/kernel/syntax/body.js";
import { putArticle, succeeded } from "../support/articles.js";
import { startServer } from "../support/server.js";

const TABLE = "Use a table:\n\n| a | b |\n|---|---|\n| 1 | 2 |";
const PROSE = [
  "Either this | or that",
  "Either this | Or that.",
  "Either this|or that",
  "Use Map|Set",
  "Use GET|PUT|POST",
  "Which is it?|Ada",
  "Compare Other|Given",
  "Take the norm |x|",
  "Run ps aux | grep node | wc -l",
  "Prefer a || b",
  "Prefer a||b",
  "Try `ls|wc` here",
  "It should be string|null here.",
  "The norm |x| is undefined.",
  "或者这个 | 或者那个",
  TABLE,
  "Like so:\n\n```sh\ncat log | tail\n```\n\nThen stop.",
];

async function critic() {
  const server = await startServer({ limits: { keyless_writes_per_minute: 1000 } });
  const [{ block_id, content_hash }] = (await putArticle(server, "a", "Drain the node.\n")).blocks;
  const { token } = succeeded(await server.request("POST", "/api/articles/a/invite", { name: "Given" }));
  const paste = (text) => server.request("POST", "/api/articles/a/answers", { text, actor: "Given" });
  /** What a body gives when pasted, and when opened as an invitation's link. */
  async function expectRead(key, written, expected) {
    const body = written.replace("ID", block_id).replace("HASH", content_hash);
    const { recorded, refused } = succeeded(await paste(`Here you are.\n\n[${key}]${body}[/${key}]`));
    const opened = await server.keyless.get(
      `/web/run/${key}?body=${encodeURIComponent(body)}&share=${token}`,
    );
    for (const read of [recorded[0] ?? refused[0], opened.result ?? opened])
      expect.soft(read, written).toMatchObject(expected);
  }
  return { expectRead, paste, block_id };
}

test("prose with bars is kept whole in comments, notes and suggested text", async () => {
  const { expectRead } = await critic();
  for (const body of PROSE) {
    await expectRead("BLOCK_COMMENT", `ID|${body}`, { body, actor: "Given" });
    await expectRead("BLOCK_COMMENT", `ID|${body}|HASH`, { body, actor: "Given" });
    await expectRead("BLOCK_VERDICT", `ID|edit|${body}|HASH`, { body, actor: "Given" });
    const payload = { content: body.replaceAll("\n\n", "\n").replace(/\n```.*/s, "") };
    await expectRead("BLOCK_SUGGEST", `a|ID|HASH|edit|${JSON.stringify(payload)}|${body}`, { payload, body });
    const escaped = joinBody(["a", "ID", "HASH", "edit", JSON.stringify(payload), body], 7);
    await expectRead("BLOCK_SUGGEST", escaped, { payload, body, actor: "Given" });
  }
  const contents = [
    "Use $\\frac{a}{b}$.",
    'Say "a|b".',
    "$|\\nabla f|$",
    "$a \\neq b$",
    "In C:\\temp\nand on.",
    "In C:\\new.",
  ];
  for (const content of contents) {
    const pieces = ["a", "ID", "HASH", "edit", JSON.stringify({ content })];
    for (const body of [pieces.join("|"), joinBody(pieces, 7)])
      await expectRead("BLOCK_SUGGEST", body, { payload: { content } });
  }
});

test("a tag with a place for a name loses no word, also when spaced out or over lines", async () => {
  const { expectRead } = await critic();
  for (const [written, body] of [
    ["ID|Too vague|a reader", "Too vague|a reader"],
    ["ID|Too vague.|Claude|HASH", "Too vague.|Claude"],
    ["ID|Too vague.|given|HASH", "Too vague."],
    ["ID|A \\| and a \\\\||HASH|a", "A | and a \\"],
    ["ID|Why?|", "Why?"],
    ["ID|Why?|Given|9f86d0", "Why?|Given|9f86d0"],
    ["ID | Why not? | Given | HASH", "Why not?"],
    ["\r\nID|\r\nWhy so?|\r\nGiven|\r\nHASH\r\n", "Why so?"],
  ])
    await expectRead("BLOCK_COMMENT", written, { body, actor: "Given" });
  for (const rest of ["|Given", "||HASH", "|HASH", "HASH"])
    await expectRead("BLOCK_VERDICT", `ID|negative|${rest}`, { body: "", actor: "Given" });
  await expectRead("BLOCK_SUGGEST", "a|ID|HASH|delete||It repeats.|Given", { body: "It repeats." });
  await expectRead("BLOCK_SUGGEST", "a|ID|HASH|delete", { kind: "delete", body: "" });
  await expectRead("BLOCK_COMMENT", `ID|Why?|Bo|${"0".repeat(64)}`, { error: "STALE" });
});

test("an answer in a fence or in code spans keeps the code within its tags", async () => {
  const { paste, block_id } = await critic();
  const tag = (body) => `[BLOCK_COMMENT]${block_id}|${body}[/BLOCK_COMMENT]`;
  const code = "Like so:\n```sh\nls | wc\n```\nThen stop.";
  expect((await paste(`\`\`\`\`text\n${tag(code)}\n\`\`\`\``)).recorded).toMatchObject([{ body: code }]);
  expect((await paste(`1. \`${tag("One.")}\`\n2. \`${tag("Two.")}\``)).recorded).toHaveLength(2);
});
