import { CONTENT } from "./fuzz/content.js";
import { DOORS } from "./fuzz/doors.js";
import { GIT } from "./fuzz/git.js";
import { MOVE } from "./fuzz/move.js";
import { PROGRAMS } from "./fuzz/programs.js";
import { PROTOCOLS } from "./fuzz/protocols.js";
import { ROWS } from "./fuzz/rows.js";

/**
 * Each parser of ours, and then inputs that it accepts. It is called with the input and `{ server, folder }`,
 * and asserts whatever else must hold, such as that what it writes reads back the same.
 */
export const PARSERS = { ...ROWS, ...CONTENT, ...PROTOCOLS, ...PROGRAMS, ...DOORS, ...GIT, ...MOVE };

/** These use the disk or the server, or do much with each input, so they get a tenth of the cases. */
export const SLOW = new Set([
  ...Object.keys({ ...PROGRAMS, ...DOORS }).filter(
    (name) => !/'s (?:entry|output|\w+ file)$|^git/.test(name),
  ),
  ...["Markdown", "OpenAPI", "OpenAPI in YAML", "MCP tool", "result shape", "file of rows"],
  ...["provider's metadata", "WWW-Authenticate", "Claude Code's agent file"],
  ...["request for a page of a backup", "page of a restore", "start of a restore", "end of a restore"],
]);

/** These start a dozen processes for each input, so they get a hundredth. */
export const SLOWEST = new Set(["git's lists of files"]);
