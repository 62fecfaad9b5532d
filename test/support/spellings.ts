import { execFile, spawnSync } from "node:child_process";
import { promisify } from "node:util";
import { parseJson, tryParseJson } from "../../src/kernel/json.js";
import { joinBody } from "../../src/kernel/syntax/body.js";
import { curlCommand } from "../../src/kernel/syntax/curl.js";
import { formatTag } from "../../src/kernel/syntax/tags.js";
import { connectMcp, connectMcpStdio } from "./mcp.js";

/** CI may skip neither. */
export const SHELLS = ["bash", "zsh"].filter(
  (shell) => process.env.CI || spawnSync(shell, ["-c", "true"]).status === 0,
);

/** Runs a command as pasted into a shell, and gives its output as JSON. */
export async function paste(shell, command, { ownerKey }) {
  const env = { PATH: process.env.PATH, TERMINAL_KEY: ownerKey };
  return parseJson((await promisify(execFile)(shell, ["-c", command], { env, maxBuffer: 1 << 26 })).stdout);
}

const bodyOf = (args) => joinBody(Object.values(args), Object.keys(args).length);

async function overMcp(connecting) {
  const client = await connecting;
  return async (key, args) => {
    try {
      const { content, isError, _meta } = await client.callTool({ name: key, arguments: args });
      const [{ text }] = content;
      return isError
        ? parseJson(text)
        : { ok: true, result: (/^[[{]/.test(text) && tryParseJson(text)) || text, receipt: _meta.receipt };
    } catch (error) {
      return error.data;
    }
  };
}

/** A test's tags for a spelling, since some need curl and a shell. */
export const tagsOf = (spelling) => (spelling.startsWith("curl") ? ["programs"] : []);

/** Each spelling, as `(server) => (key, args) => answer`. `args` holds every argument as text, in order. */
export const SPELLINGS = {
  tag: (server) => async (key, args) =>
    (await server.dispatch({ emit: `Calling now: ${formatTag(key, bodyOf(args))}` })).runs[0],
  "HTTP with a body": (server) => (key, args) => server.dispatch({ key, body: bodyOf(args) }),
  "HTTP with args": (server) => (key, args) => server.dispatch({ key, args }),
  "MCP over HTTP": (server) => overMcp(connectMcp(server)),
  "MCP over stdio": (server) => overMcp(connectMcpStdio(server)),
  ...Object.fromEntries(
    SHELLS.map((shell) => [
      `curl in ${shell}`,
      (server) => (key, args) => paste(shell, curlCommand({ key, body: bodyOf(args) }, server.url), server),
    ]),
  ),
};
