import type { Services } from "../../services.js";
import { HOUR_MS } from "../feature.js";
import { forgetExpiredClaims } from "./claims.js";
import { fileFamily, storedFamily } from "./families.js";
import { Objects } from "./objects.js";
import { Paths } from "./paths.js";
import { OBJECT_RESOURCES } from "./resources.js";
import { rowFamily } from "./row-family.js";
import { claimRow, readRows, writeRows } from "./rows.js";

export function start({ store, directory, host: { workspace, executor }, limits, families }: Services) {
  const { db } = store;
  const paths = new Paths(families, executor.insteadOfFlags);
  const objects = new Objects(store, limits);
  return {
    rows: [...readRows(directory, paths, objects), ...writeRows(paths, objects), claimRow(db, paths)],
    families: [
      storedFamily(db),
      ...(workspace ? [fileFamily(workspace, db)] : []),
      rowFamily(directory, limits),
    ],
    resources: [OBJECT_RESOURCES],
    chores: [{ everyMs: HOUR_MS, run: () => store.transaction(({ db }) => forgetExpiredClaims(db)) }],
  };
}
