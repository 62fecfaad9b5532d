import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { fitsTemplate } from "../../src/doors/mcp/uri-template.js";
import { readTypedServer } from "../../src/features/import/mcp/typed-server.js";
import { tracerOf } from "../../src/features/work/definition/tracer.js";
import { computerOf } from "../../src/programs/setup/clients/clients.js";
import { rulesOf } from "../../src/programs/setup/rules/rulebooks.js";

test.each([
  ["a://{b}/c", "a://1/c", true],
  ["a://{b}", "a://1/c", false],
  ["a://{b}", "a://", false],
  ["a://{b}-{c}.txt", "a://1-2-3.txt", true],
  ["a://{+b}/c", "a://1/2/c", true],
  ["a://b{/c*}", "a://b/1/2", true],
  ["a://b{/c}", "a://b/1/2", false],
  ["a://b{.c}{?d,e}", "a://b.1?d=2/3&e=4", true],
  ["a://é b/{c}", "a://%C3%A9%20b/1", true],
  ["a://{b", "a://1", false],
])("the template %s and the URI %s: %s", (template, uri, fits) => {
  expect(fitsTemplate(template, uri)).toBe(fits);
});

test("a URI that carries a long query fits its template", () => {
  expect(fitsTemplate("db://q/{sql}", `db://q/${"a".repeat(10_000)}`)).toBe(true);
});

test("a value that is nested too deeply to search is hidden", () => {
  const typed = { name: "a", address: `b ${"c=".repeat(40)}password=hunter2`, settings: "" };
  const { server, secrets } = readTypedServer(typed, []);
  expect(JSON.stringify(server)).not.toContain("hunter2");
  expect(secrets[0].value).toContain("hunter2");
});

test("a makefile that is too intricate to follow is protected as a whole", async () => {
  const steps = Array.from({ length: 2000 }, (_, index) => `s${index}`);
  const intricate = `test: ${steps.join(" ")}\n${steps.join(":\n")}:\n`;
  const tracer = (text) =>
    tracerOf({
      workspace: "",
      read: async (path) => (path === "Makefile" ? text : undefined),
      list: async (folder) => (folder ? [] : [{ name: "Makefile", isFolder: false }]),
    });
  const commands = { tests: [{ command: "make test", decides: true }] };
  for (const [before, after] of [
    ["test:\n\tfalse\n", intricate],
    [intricate, `${intricate}\ttrue\n`],
  ]) {
    const { parts, readings } = await tracer(before).trace(commands);
    expect(await tracer(after).read(parts)).not.toEqual(readings);
  }
});

test("an agent's file with Windows line ends still names its servers", () => {
  const home = mkdtempSync(join(tmpdir(), "grammar-home-"));
  onTestFinished(() => rmSync(home, { recursive: true }));
  mkdirSync(join(home, ".claude/agents"), { recursive: true });
  writeFileSync(join(home, ".claude/agents/a.md"), "---\r\nmcpServers:\r\n  - db\r\n---\r\n");
  const { special } = rulesOf("claude-code").read(computerOf({ HOME: home }, "linux"));
  expect(special).toContainEqual(expect.objectContaining({ pattern: "mcp__db__*" }));
});
