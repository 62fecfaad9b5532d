// What must be known of a query before SQLite compiles it.
import { badSql, noParameters, notReadOnly, refuseAllButSelect } from "../../shared/query-statement.js";
import { tooComplex } from "./program.js";

/** To SQLite, a byte order mark is a space before a name, and a letter within one. */
const TOKEN =
  /--[^\n]*|\/\*.*?(?:\*\/|$)|(?:'[^']*')+|(?:"[^"]*")+|(?:`[^`]*`)+|\[[^\]]*\]|(?!\uFEFF)[\w\P{ASCII}][\w$\P{ASCII}]*|\S/gsu;
const COMMENT = /^(?:--|\/\*)/;
/** They are tables that can do any amount of work for one row, or whose rows overlap. */
const UNCOUNTED_TABLE = /^(?:pragma_\w+|jsonb?_tree)$/;
const NOT_A_NAME = /^(?:[ -/:-@]|\d+|as|and|or|when|then|null)$/;
const MOST_CHARACTERS = 90_000;
const MOST_COPIES = 100_000;

export interface QueryText {
  /** Without the semicolons and comments at its end. */
  select: string;
  /** The most arguments that each function is given, which a compiled program does not say. */
  arities: Map<string, number>;
}

type Parentheses = { name: string; items: number; mentions: Map<string, number> };

const nameOf = (token = ""): string => token.toLowerCase().replace(/^['"`[](.*).$/s, "$1");

export function readQuery(sql: string): QueryText {
  refuseAllButSelect(sql);
  if (sql.length > MOST_CHARACTERS) throw tooComplex(`it has over ${MOST_CHARACTERS} characters`);
  const matches = [...sql.matchAll(TOKEN)].filter(([token]) => !COMMENT.test(token));
  while (matches.at(-1)?.[0] === ";") matches.pop();
  const tokens = matches.map(([token]) => token);
  // The platform would run every statement in the text, even after EXPLAIN.
  if (tokens.includes(";")) throw notReadOnly();
  if (tokens.some((token) => /^[?:@$#]$/.test(token))) throw noParameters();
  const uncounted = tokens.find((token) => UNCOUNTED_TABLE.test(nameOf(token)));
  if (uncounted) throw tooComplex(`the cost of ${uncounted} is unknown`, "Use sqlite_schema or json_each.");
  const { arities, copies } = countParts(tokens);
  if (copies > MOST_COPIES) throw tooComplex("its subqueries are used too many times over");
  const last = matches.at(-1) as RegExpExecArray;
  return { select: sql.slice(0, last.index + last[0].length), arities };
}

/**
 * SQLite copies a subquery's expression into each place that names it, so even compiling can take exponential time.
 * `copies` multiplies how often each SELECT mentions its commonest name.
 */
function countParts(tokens: string[]): { arities: Map<string, number>; copies: number } {
  const arities = new Map<string, number>();
  const open: Parentheses[] = [{ name: "", items: 1, mentions: new Map() }];
  const selects: Map<string, number>[] = [];
  for (const [at, token] of tokens.entries()) {
    const inner = open.at(-1) as Parentheses;
    if (token === "(") open.push({ name: nameOf(tokens[at - 1]), items: 1, mentions: inner.mentions });
    else if (token === ",") inner.items++;
    else if (token === ")") {
      if (open.length === 1) throw badSql("The query closes a parenthesis that it did not open.");
      arities.set(inner.name, Math.max(inner.items, arities.get(inner.name) ?? 0));
      open.pop();
    } else if (/^(?:select|values)$/i.test(token)) {
      inner.mentions = new Map();
      selects.push(inner.mentions);
    } else if (!NOT_A_NAME.test(token.toLowerCase()) && !/^[.(]$/.test(tokens[at + 1] ?? ""))
      inner.mentions.set(nameOf(token), (inner.mentions.get(nameOf(token)) ?? 0) + 1);
  }
  return { arities, copies: selects.reduce((copies, names) => copies * Math.max(1, ...names.values()), 1) };
}
