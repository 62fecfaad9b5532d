import { expect, test } from "vitest";
import { joinBody } from "../../src/kernel/syntax/body.js";
import { putArticle, succeeded } from "../support/articles.js";
import { startServer } from "../support/server.js";

const TABLE = "Use a table:\n\n| a | b |\n|---|---|\n| 1 | 2 |";
const PROSE = [
  "Either this | or that",
  "Either this | Or that.",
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
    await expectRead("BLOCK_COMMENT", `ID|${body}|Claude|HASH`, { body, actor: "Claude" });
    await expectRead("BLOCK_VERDICT", `ID|edit|${body}||HASH`, { body, actor: "Given" });
    const payload = { content: body.replaceAll("\n\n", "\n").replace(/\n```.*/s, "") };
    await expectRead("BLOCK_SUGGEST", `a|ID|HASH|edit|${JSON.stringify(payload)}|${body}`, { payload, body });
    const escaped = joinBody(["a", "ID", "HASH", "edit", JSON.stringify(payload), body, "Claude"], 7);
    await expectRead("BLOCK_SUGGEST", escaped, { payload, body, actor: "Claude" });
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

test("the documented forms keep their meaning, also when spaced out or over lines", async () => {
  const { expectRead } = await critic();
  for (const [written, body, actor] of [
    ["ID|Which node is meant?|a reader", "Which node is meant?", "a reader"],
    ["ID|Too vague|a reader", "Too vague", "a reader"],
    ["ID|Too vague|gpt-5", "Too vague", "gpt-5"],
    ["ID|Too vague|claude|HASH", "Too vague", "claude"],
    ["ID|Too vague.|claude", "Too vague.", "claude"],
    ["ID|A \\| and a \\\\|Acme Inc.|HASH|a", "A | and a \\", "Acme Inc."],
    ["ID|Why?|Bo||a", "Why?", "Bo"],
    ["ID|Why?|||a", "Why?", "Given"],
    ["ID|Why?|Bo|", "Why?", "Bo"],
    ["ID|Why?|", "Why?", "Given"],
    ["ID|Why?|HASH", "Why?", "Given"],
    ["ID|Either this | or that|HASH", "Either this | or that", "Given"],
    ["ID | Why not? | Claude | HASH", "Why not?", "Claude"],
    ["ID | This | or that? | Claude | HASH", "This | or that?", "Claude"],
    ["\r\nID|\r\nWhy so?|\r\nClaude|\r\nHASH\r\n", "Why so?", "Claude"],
  ])
    await expectRead("BLOCK_COMMENT", written, { body, actor });
  await expectRead("BLOCK_VERDICT", "ID|positive||Bo", { body: "", actor: "Bo" });
  await expectRead("BLOCK_VERDICT", "ID|negative|||HASH", { body: "", actor: "Given" });
  await expectRead("BLOCK_SUGGEST", "a|ID|HASH|delete||It repeats.|Bo", { body: "It repeats.", actor: "Bo" });
  await expectRead("BLOCK_SUGGEST", "a|ID|HASH|delete", { kind: "delete", body: "" });
});

test("a bar that could be read either way is refused, with the way to mend it", async () => {
  const { expectRead } = await critic();
  for (const written of [
    "ID|Either this|or that",
    "ID | Either this | or that",
    "ID | Either this | or that | HASH",
    "ID|Use GET|PUT|POST",
    "ID|Why?|Claude|9f86d0",
  ])
    await expectRead("BLOCK_COMMENT", written, {
      error: "bad_arguments",
      fix: expect.stringContaining("\\|"),
    });
});

test("an answer in a fence or in code spans keeps the code within its tags", async () => {
  const { paste, block_id } = await critic();
  const tag = (body) => `[BLOCK_COMMENT]${block_id}|${body}[/BLOCK_COMMENT]`;
  const code = "Like so:\n```sh\nls | wc\n```\nThen stop.";
  expect((await paste(`\`\`\`\`text\n${tag(code)}\n\`\`\`\``)).recorded).toMatchObject([{ body: code }]);
  expect((await paste(`1. \`${tag("One.")}\`\n2. \`${tag("Two.")}\``)).recorded).toHaveLength(2);
});
