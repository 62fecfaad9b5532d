import type { ResourceKind } from "../../kernel/resource-kind.js";

/** Only stored objects are listed, since a workspace can hold any number of files. The template reaches those. */
export const OBJECT_RESOURCES: ResourceKind = {
  path: "objects",
  variable: "{+path}",
  description: "A stored object (db:PATH) or a shared file (file:PATH).",
  mimeType: "text/plain",
  listedBy: "OBJECT_LIST",
  readBy: "OBJECT_READ",
  async page(call, cursor) {
    const { objects, next = null } = await call("OBJECT_LIST", { prefix: "db:", limit: 1000, cursor });
    return { items: objects.map(({ path }) => ({ name: path })), next };
  },
  read: async (call, path) => (await call("OBJECT_READ", { path })).content,
};
