import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { sha256 } from "../../kernel/hash.js";

/** The build hashes the source. The stemmer and the Unicode tables can differ between installs of one build. */
export function codeHash(): string {
  const files = [
    new URL("../../../dist/source-hash.txt", import.meta.url),
    createRequire(import.meta.url).resolve("stemmer"),
  ];
  return sha256([...files.map((file) => readFileSync(file, "utf8")), process.versions.unicode].join("\n"));
}
