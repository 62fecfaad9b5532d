// What the compiler leaves undone.
import { chmodSync, cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { loadProgram } from "./dist/cli/program.js";
import { outlineOf } from "./dist/doors/cli/program.js";
import { openServer } from "./dist/hosts/node/open.js";
import { resolveSettings } from "./dist/hosts/node/settings.js";
import { inputSchemaOf } from "./dist/kernel/rows/row-of.js";

// The client and the commands derive from the declarations, and must not load the server to read them.
const data = mkdtempSync(join(tmpdir(), "grammar-build-"));
const { capabilities, close } = await openServer(resolveSettings({ data }, {}));
await close();
rmSync(data, { recursive: true });
const declarations = capabilities.map((declared) => [
  declared.key,
  { what: declared.what, route: declared.routes?.[0], schema: inputSchemaOf(declared) },
]);
writeFileSync("dist/client/declarations.json", JSON.stringify(Object.fromEntries(declarations)));

chmodSync("dist/cli/main.js", 0o755);
writeFileSync("dist/cli/outline.json", JSON.stringify(outlineOf(await loadProgram())));
cpSync("src/doors/web/browser", "dist/browser", {
  recursive: true,
  filter: (path) => !/\.(ts|json)$/.test(path),
});

// Only the library's two public files get declarations. Required, since importing the compiler is much slower.
const { transpileDeclaration } = createRequire(import.meta.url)("typescript");
for (const name of ["index", "library/types"]) {
  const { outputText, diagnostics } = transpileDeclaration(readFileSync(`src/${name}.ts`, "utf8"), {
    reportDiagnostics: true,
  });
  if (diagnostics.length > 0) throw new Error(`src/${name}.ts: ${diagnostics[0].messageText}`);
  writeFileSync(`dist/${name}.d.ts`, outputText);
}
