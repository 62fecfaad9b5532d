import { CONTENT } from "./fuzz/content.js";
import { DOORS } from "./fuzz/doors.js";
import { PROGRAMS } from "./fuzz/programs.js";
import { PROTOCOLS } from "./fuzz/protocols.js";
import { ROWS } from "./fuzz/rows.js";

/**
 * Each parser of ours, and then inputs that it accepts. It is called with the input and `{ server, folder }`,
 * and asserts whatever else must hold, such as that what it writes reads back the same.
 */
export const PARSERS = { ...ROWS, ...CONTENT, ...PROTOCOLS, ...PROGRAMS, ...DOORS };

/** These use the disk or the server, or do much with each input, so they get a tenth of the cases. */
export const SLOW = new Set([
  ...Object.keys({ ...PROGRAMS, ...DOORS }).filter(
    (name) => !/'s (?:entry|output|\w+ file)$|^git/.test(name),
  ),
  ...["Markdown", "OpenAPI", "OpenAPI in YAML", "MCP tool", "result shape", "file of rows"],
  ...["provider's metadata", "WWW-Authenticate", "Claude Code's agent file"],
]);
