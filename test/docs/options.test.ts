import { expect, test } from "vitest";
import { loadProgram } from "../../src/cli/program.js";
import { PAGES } from "./pages.js";

const TOKEN = /#.*|\$\(|[|;&()\n]|(?:'[^']*'|"(?:\\.|[^"\\])*"|[^\s|;&()'"$]|\$(?!\())+/g;

/** The words after each `grammar` that starts a command, also in a pipe or a substitution, or under sudo. */
function grammarLines(script) {
  const commands = [[]];
  for (const [token] of script.replaceAll("\\\n", " ").matchAll(TOKEN)) {
    if (/^(?:#|\$\($|[|;&()\n]$)/.test(token)) commands.push([]);
    else commands.at(-1).push(token);
  }
  return commands.flatMap((words) => {
    const line = words.join("\0").replace(/^(?:\w+=[^\0]*\0|sudo\0(?:-u\0[^\0]*\0)?|npx\0|exec\0)*/, "");
    const [first, ...rest] = line.split("\0");
    return first === "grammar" ? [rest] : [];
  });
}

/** What commander says against a line. Nothing runs, and values go unchecked, since many are placeholders. */
async function objectionTo(words) {
  const program = await loadProgram(words[0]);
  const disarm = (command) => {
    command.exitOverride().configureOutput({ writeOut() {}, writeErr() {}, outputError() {} });
    if (command.commands.length === 0 || command._actionHandler) command.action(() => {});
    for (const option of command.options) option.parseArg = undefined;
    command.commands.forEach(disarm);
  };
  disarm(program);
  const redirection = words.findIndex((word) => /^\d?[<>]/.test(word));
  return program.parseAsync(redirection < 0 ? words : words.slice(0, redirection), { from: "user" }).then(
    () => undefined,
    (error) => (error.exitCode === 0 ? undefined : error.message),
  );
}

async function objectionsIn(script) {
  const objections = await Promise.all(grammarLines(script).map(objectionTo));
  return objections.filter(Boolean);
}

test("every grammar line of the manual, run or not, fits the command's real options", async () => {
  for (const { path, blocks } of PAGES)
    for (const { text, line } of blocks) expect.soft(await objectionsIn(text), `${path}:${line}`).toEqual([]);
});

test.each([
  ["grammar serve \\\n  --prot 1", "unknown option '--prot'"],
  ["export KEY=$(A=b grammar tokn list)", "unknown command 'tokn'"],
  ["true | sudo -u grammar grammar show > row.txt # the key", "missing required argument 'key'"],
])("a wrong line is caught: %s", async (script, objection) => {
  expect(await objectionsIn(script)).toEqual([expect.stringContaining(objection)]);
});
