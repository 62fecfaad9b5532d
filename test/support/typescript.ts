import ts from "typescript";

const OPTIONS = { strict: true, noEmit: true, lib: ["lib.es5.d.ts"], types: [], skipLibCheck: true };
const parsed = new Map();

/** The compiler's complaints about some texts, by name. Each text is a module of its own. */
export function typeErrors(texts: Record<string, string>): string[] {
  const host = ts.createCompilerHost(OPTIONS);
  const files = new Map(Object.entries(texts).map(([name, text]) => [`/${name}.ts`, `${text}\nexport {};`]));
  const getSourceFile = (name, target) => {
    if (files.has(name)) return ts.createSourceFile(name, files.get(name), target);
    if (!parsed.has(name)) parsed.set(name, host.getSourceFile(name, target));
    return parsed.get(name);
  };
  const program = ts.createProgram([...files.keys()], OPTIONS, { ...host, getSourceFile });
  return ts
    .getPreEmitDiagnostics(program)
    .map(
      ({ file, messageText }) => `${file?.fileName}: ${ts.flattenDiagnosticMessageText(messageText, " ")}`,
    );
}

/** The names that a text declares at its top level. Any other statement is given by its kind. */
export const declaredIn = (text: string): string[] =>
  ts
    .createSourceFile("text.ts", text, ts.ScriptTarget.Latest)
    .statements.map(({ name, kind }) => name?.text ?? ts.SyntaxKind[kind]);
