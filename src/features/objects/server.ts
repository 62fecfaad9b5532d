import type { Capability } from "../../kernel/capability.js";
import type { PathFamily } from "../../kernel/path-family.js";
import type { Workspace } from "../../kernel/host/host.js";
import type { Limits } from "../../kernel/limits.js";
import type { Directory } from "../../kernel/rows/directory.js";
import { claimCapability } from "./rows/claim.js";
import { fileFamily } from "./families/file.js";
import { rowFamily } from "./families/row.js";
import { storedFamily } from "./families/stored.js";
import { Objects } from "./objects.js";
import { Paths } from "./paths.js";
import { objectReads } from "./rows/reads.js";
import { objectWrites } from "./rows/writes.js";

/** `otherFamilies` are the kinds of path that other features own. */
export function objectCapabilities(
  directory: Directory,
  workspace: Workspace | undefined,
  limits: Limits,
  otherFamilies: PathFamily[] = [],
): Capability[] {
  const { store } = directory;
  const files = workspace ? [fileFamily(workspace, store.db)] : [];
  const paths = new Paths([storedFamily(store.db), ...files, rowFamily(directory, limits), ...otherFamilies]);
  const objects = new Objects(store, limits);
  return [
    ...objectReads(store.db, paths, objects),
    ...objectWrites(paths, objects),
    claimCapability(store.db, paths),
  ];
}
