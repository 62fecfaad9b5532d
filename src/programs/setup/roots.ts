// The protocol's filesystem server works in the folders that its client has open, which are not relayed.

import { relative } from "node:path";
import { isWithin } from "../../executor/is-within.js";
import type { Found, Obstacle } from "./find.js";
import type { Rulebooks } from "./rules/rulebooks.js";

const FILESYSTEM_SERVER =
  /(?:modelcontextprotocol[\\/]|mcp-)server-filesystem(?:@[\w.^~-]+|\.cmd|[\\/]dist[\\/]index\.js)?$/;

/** These name their open project to a server, and this server then uses that in place of its arguments. */
const NAMING_ROOTS = ["claude-code", "gemini", "opencode", "vscode"];

export function needsClientsFolders(
  { source, project, converted }: Found,
  rulebooks: Rulebooks,
): Obstacle | undefined {
  if (!converted || "url" in converted.server) return undefined;
  const words = [converted.server.command, ...(converted.server.args ?? [])];
  const at = words.findLastIndex((word) => FILESYSTEM_SERVER.test(word));
  if (at < 0) return undefined;
  const folders = words.slice(at + 1);
  if (folders.length === 0) {
    return {
      reason: "It names no folder, so it uses those that its client has open, and here it would have none.",
      fix: "Add the folders that it may use to its args.",
    };
  }
  const isTheProject = (folder: string): boolean => folder === "." || relative(folder, project ?? "") === "";
  // Cursor may name its project too, so there the folders must at least hold each one that it has had open.
  const follows =
    source.client === "cursor"
      ? (project ? [project] : rulebooks.projectsOf("cursor")).some(
          (open) => !folders.some((folder) => isWithin(folder, open)),
        )
      : NAMING_ROOTS.includes(source.client ?? "") && !(project && folders.every(isTheProject));
  if (!follows) return undefined;
  return {
    reason: "It works in the folder that its client has open, and here it would have only those in its args.",
    fix: "Go on using it from its client.",
  };
}
