import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { startServer } from "./server.js";
import { temporaryFolder } from "./storage.js";

export const hashOf = (content) => createHash("sha256").update(content).digest("hex");

/** A server whose workspace holds these files. `save` and `onDisk` go behind its back, as an editor does. */
export async function serverWithFiles(files = {}, settings = {}) {
  const workspace = settings.workspace ?? temporaryFolder();
  const at = (name) => join(workspace, name);
  const save = (name, content) => {
    mkdirSync(dirname(at(name)), { recursive: true });
    writeFileSync(at(name), content);
  };
  for (const [name, content] of Object.entries(files)) save(name, content);
  const server = await startServer({ ...settings, workspace });
  return { ...server, workspace, at, save, onDisk: (name) => readFileSync(at(name), "utf8") };
}

/** A server that can hold an object of this path. */
export const serverFor = (path, settings = {}) =>
  path.startsWith("db:") ? startServer(settings) : serverWithFiles({}, settings);

/** The OBJECT_ rows, as a client calls them. A write names the content that it replaces, or null to create. */
export function objectsOf(client) {
  const call = (key, ...args) => client.dispatch({ key, args });
  const expected = (before) => (before === null ? "new" : hashOf(before));
  return {
    read: (...args) => call("OBJECT_READ", ...args),
    write: (path, before, after) => call("OBJECT_MUTATE", path, expected(before), after),
    patch: (path, before, find, replace) => call("OBJECT_PATCH", path, expected(before), find, replace),
    remove: (path, before) => call("OBJECT_DELETE", path, expected(before)),
    history: async (path) => (await client.result("OBJECT_HISTORY", [path])).versions,
    list: async (prefix) => (await client.result("OBJECT_LIST", [prefix])).objects.map(({ path }) => path),
  };
}
