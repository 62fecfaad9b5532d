// What the compiler leaves undone.
import { chmodSync, cpSync } from "node:fs";

chmodSync("dist/cli/main.js", 0o755);
cpSync("src/doors/pages/browser", "dist/browser", {
  recursive: true,
  filter: (path) => !/\.(ts|json)$/.test(path),
});
