// What the compiler leaves undone.
import { createHash } from "node:crypto";
import {
  chmodSync,
  cpSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { API, TypeFormatFlags } from "@typescript/native/sync";
import { loadProgram } from "./dist/cli/program.js";
import { outlineOf } from "./dist/doors/cli/program.js";
import { openServer } from "./dist/hosts/node/open.js";
import { resolveSettings } from "./dist/hosts/node/settings.js";
import { inputSchemaOf } from "./dist/kernel/rows/shipped.js";
import { meterWasm } from "./scripts/meter-wasm.js";

const QUICKJS = "node_modules/quickjs-wasi";
writeFileSync("dist/quickjs.wasm", meterWasm(readFileSync(`${QUICKJS}/quickjs.wasm`)));
// The package's licence names only its wrapper's owner. The engine has the same terms.
const ENGINE_NOTICE = `quickjs.wasm holds QuickJS-NG, whose whole notice, with that of its Unicode data, is at
https://github.com/quickjs-ng/quickjs/blob/master/LICENSE. It is under the MIT License below, and:

Copyright (c) 2017-2026 Fabrice Bellard
Copyright (c) 2017-2024 Charlie Gordon
Copyright (c) 2023-2026 Ben Noordhuis
Copyright (c) 2023-2026 Saúl Ibarra Corretgé

It also holds quickjs-wasi:

`;
writeFileSync("dist/quickjs-license.txt", ENGINE_NOTICE + readFileSync(`${QUICKJS}/LICENSE`, "utf8"));

// A stored search index is used only by the code that made it.
const sourceHash = createHash("sha256");
for (const name of readdirSync("src", { recursive: true }).sort())
  if (name.endsWith(".ts")) sourceHash.update(readFileSync(join("src", name)));
writeFileSync("dist/source-hash.txt", sourceHash.digest("hex"));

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

// The pages get one style sheet and one script: the web kit's own, and then each feature's.
const filesIn = (folder) =>
  existsSync(folder)
    ? readdirSync(folder)
        .sort()
        .map((name) => `${folder}/${name}`)
    : [];
const pageFolders = filesIn("src/features").map((feature) => `${feature}/pages`);
const sheets = ["src/doors/web/styles", ...pageFolders]
  .flatMap(filesIn)
  .filter((path) => path.endsWith(".css"));
// Formulas need Temml's sheet and two fonts. A Worker's assets are text, so the fonts are kept in base64.
const [TEMML, STIX] = ["node_modules/temml/dist", "node_modules/@fontsource/stix-two-math"];
const fonts = { temml: `${TEMML}/Temml.woff2`, math: `${STIX}/files/stix-two-math-latin-400-normal.woff2` };
for (const [name, path] of Object.entries(fonts))
  writeFileSync(`dist/browser/${name}.woff2`, readFileSync(path, "base64"));
cpSync(`${STIX}/LICENSE`, "dist/browser/math-font-license.txt");
cpSync("node_modules/temml/LICENSE", "dist/browser/temml-license.txt");
const styles = [`${TEMML}/Temml-Local.css`, ...sheets].map((path) => readFileSync(path, "utf8"));
writeFileSync(
  "dist/browser/style.css",
  styles.join("\n").replace("url('Temml.woff2')", "url('temml.woff2')"),
);
const scripts = ["src/doors/web", ...pageFolders].filter((folder) => existsSync(`${folder}/browser/main.ts`));
writeFileSync(
  "dist/browser/main.js",
  scripts.map((folder) => `import ".${folder.slice("src".length)}/browser/main.js";\n`).join(""),
);
cpSync("src/doors/web/browser/icon.svg", "dist/browser/icon.svg");
cpSync(new URL(import.meta.resolve("idiomorph")), "dist/browser/doors/web/browser/idiomorph.js");

// Only the library's public files get declarations.
const compiler = new API({ cwd: process.cwd() });
for (const name of ["index", "library/types"]) {
  const { outputText, diagnostics } = compiler.transpileDeclarationFromFile(resolve(`src/${name}.ts`), {
    reportDiagnostics: true,
  });
  if (diagnostics?.length) throw new Error(`src/${name}.ts: ${diagnostics[0].text}`);
  writeFileSync(`dist/${name}.d.ts`, outputText);
}

// The rows' types are inferred from the whole server, so they are published written out.
const [{ program, checker }] = compiler
  .createSnapshot({ openProjects: [resolve("tsconfig.json")] })
  .getProjects();
const { name } = program.getSourceFile(resolve("src/library/rows.ts")).statements.at(-1);
const { NoTruncation, InTypeAlias, MultilineObjectLiterals } = TypeFormatFlags;
const rows = checker.typeToString(
  checker.getTypeAtLocation(name),
  undefined,
  NoTruncation | InTypeAlias | MultilineObjectLiterals,
);
writeFileSync("dist/library/rows.d.ts", `export type ServerRows = ${rows};\n`);
const [fault] = compiler
  .createProgram([resolve("dist/library/rows.d.ts")], { types: [] })
  .getSemanticDiagnostics();
compiler.close();
if (fault) throw new Error(`dist/library/rows.d.ts is not self-contained: ${fault.text}`);
