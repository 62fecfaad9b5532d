import { common } from "./common.js";
import { go } from "./go.js";
import { javascript } from "./javascript.js";
import { makeTools } from "./make.js";
import { packages } from "./packages.js";
import { pythonTools } from "./python.js";
import { rust } from "./rust.js";

/** A new runner is a line in its ecosystem's table. A new ecosystem is a file beside these, listed here. */
const ECOSYSTEMS = [common, packages, javascript, pythonTools, go, rust, makeTools];

export const TOOLS = new Map(
  ECOSYSTEMS.flatMap(({ tools }) =>
    Object.entries(tools).flatMap(([names, tool]) => names.split(" ").map((name) => [name, tool] as const)),
  ),
);

export const VIEWS = new Map(ECOSYSTEMS.flatMap(({ views = {} }) => Object.entries(views)));
