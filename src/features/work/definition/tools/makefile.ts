import { type Files, joinPath } from "../files.js";

/** `conditions` are the `ifeq` and `else` lines that it stands under. */
export type Statement = { text: string; conditions: string[] } & (
  | { kind: "variable"; name: string; value: string; operator: string }
  | { kind: "rule"; targets: string; prerequisites: string; recipe: string[] }
  | { kind: "directive" }
);

const MODIFIERS = /^(?:(?:export|override|private) )*/;
const REFERENCE = /\$(?:\$|[({]([\w.-]+)[)}]|(\w))/g;
const MAX_EXPANSIONS = 1000;
const LONGEST_EXPANSION = 200_000;

/** Where a line's first `:` or `=` is, outside any `$(…)`. */
function separatorOf(line: string): number {
  let depth = 0;
  for (const { 0: sign, index } of line.matchAll(/[(){}:=]/g)) {
    if ("({".includes(sign)) depth++;
    else if (")}".includes(sign)) depth--;
    else if (depth === 0) return index;
  }
  return -1;
}

/** A step is about one comparison of names, or ten characters. */
const MOST_STEPS = 3_000_000;

export class TooIntricate extends Error {}

/** A makefile with those that it includes, read without running anything. */
export class Makefile {
  readonly statements: Statement[] = [];
  private readonly values = new Map<string, string>([["MAKE", "make"]]);
  readonly paths = new Set<string>();
  private readonly targets = new Map<string, string[]>();
  private stepsLeft = MOST_STEPS;

  static async read(files: Files, folder: string, path: string): Promise<Makefile> {
    const makefile = new Makefile();
    await makefile.include(files, folder, path, []);
    return makefile;
  }

  /** Following rules takes time by the square of their number, and a worker may have written them. */
  spend(steps: number): void {
    this.stepsLeft -= steps;
    if (this.stepsLeft < 0) throw new TooIntricate();
  }

  /** Fills in plain references to variables. Functions stay as they are. */
  expand(text: string): string {
    let [left, length] = [MAX_EXPANSIONS, 0];
    const fill = (inner: string): string => {
      length += inner.length;
      if (length > LONGEST_EXPANSION) throw new TooIntricate();
      this.spend(1 + inner.length / 10);
      return inner.replace(REFERENCE, (all, long?: string, short?: string) => {
        const value = this.values.get(long ?? short ?? "");
        return value !== undefined && value.length < 10_000 && left-- > 0 ? fill(value) : all;
      });
    };
    return fill(text);
  }

  words(text: string): string[] {
    return this.expand(text)
      .split(/[\s|]+/)
      .filter(Boolean);
  }

  targetsOf({ targets }: Statement & { kind: "rule" }): string[] {
    const names = this.targets.get(targets) ?? this.words(targets);
    this.targets.set(targets, names);
    this.spend(names.length);
    return names;
  }

  private async include(files: Files, folder: string, path: string, outer: string[]): Promise<void> {
    if (this.paths.has(path)) return;
    this.paths.add(path);
    const lines = ((await files.read(path)) ?? "")
      .replace(/\\\n\s*/g, " ")
      .split("\n")
      .values();
    let conditions = outer;
    let recipe: string[] | undefined;
    for (const line of lines) {
      this.spend(conditions.join("").length / 10);
      if (recipe && line.startsWith("\t")) {
        if (line.trim()) recipe.push([...conditions.map((each) => `# ${each}\n`), line.trim()].join(""));
        continue;
      }
      const text = line
        .replace(/(?<!\\)#.*/, "")
        .replace(/\s+/g, " ")
        .trim();
      if (text === "") continue;
      if (/^ifn?(?:eq|def)\b/.test(text)) conditions = [...conditions, text];
      else if (/^else\b/.test(text))
        conditions = [...conditions.slice(0, -1), `${conditions.at(-1)} ${text}`];
      else if (text === "endif") conditions = conditions.slice(0, -1);
      else {
        const statement = statementOf(text, conditions, lines);
        this.statements.push(statement);
        recipe = statement.kind === "rule" ? statement.recipe : undefined;
        if (statement.kind === "variable") this.assign(statement);
        for (const pattern of this.words(/^[-s]?include (.*)/.exec(text)?.[1] ?? "")) {
          // Compilers write .d files, which hold only prerequisites.
          const found = pattern.endsWith(".d") ? [] : await files.find(folder, pattern);
          for (const each of found) await this.include(files, folder, joinPath("", each), conditions);
        }
      }
    }
  }

  private assign({ name, operator, value }: Statement & { kind: "variable" }): void {
    const before = this.values.get(name);
    if (operator === "?=" && before !== undefined) return;
    this.values.set(name, operator === "+=" && before ? `${before} ${value}` : value);
  }
}

function statementOf(text: string, conditions: string[], following: Iterator<string>): Statement {
  const [modifiers = ""] = MODIFIERS.exec(text) ?? [];
  const bare = text.slice(modifiers.length);
  const defined = /^define ([^\s:?+!=]+)/.exec(bare)?.[1];
  if (defined) {
    const body: string[] = [];
    for (let line = following.next(); !line.done && !/^ *endef\b/.test(line.value); line = following.next())
      body.push(line.value);
    const value = body.join("\n");
    return { kind: "variable", text: `${text}\n${value}`, conditions, name: defined, operator: "=", value };
  }
  const at = separatorOf(bare);
  if (at === -1) return { kind: "directive", text, conditions };
  const [sign = ""] = /^:{0,3}=/.exec(bare.slice(at)) ?? [];
  if (sign) {
    const name = bare.slice(0, at).replace(/[?+!]$/, "");
    const operator = bare.slice(name.length, at) + sign;
    const value = bare.slice(at + sign.length).trim();
    const plain = `${modifiers}${name.trim()} ${operator} ${value}`;
    return { kind: "variable", text: plain, conditions, name: name.trim(), operator, value };
  }
  const targets = (modifiers + bare.slice(0, at)).trim();
  const [prerequisites = "", ...inline] = bare.slice(at + 1).split(";");
  const recipe = inline.length > 0 ? [inline.join(";").trim()] : [];
  const rule = { targets, prerequisites: prerequisites.replace(/^:/, "").trim(), recipe };
  return { kind: "rule", text: `${targets}: ${prerequisites.trim()}`, conditions, ...rule };
}
