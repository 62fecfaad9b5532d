import { GrammarError } from "../../errors.js";
import type { TextTemplate } from "../template.js";

export type Place = { line: number; column: number };

/** `$1`, `$PREV.a[0]` or `$name.a`. */
export type Reference = { source: string; place: Place } & (
  | { argument: number }
  | { name: string; path: (string | number)[] }
);

export const PREV = "PREV";

/** One argument. Its template's slots are indexes into `references`. */
export interface Operand {
  written: string;
  template: TextTemplate;
  references: Reference[];
  /** The same text with numbered slots, to read as JSON where the row takes an object or a list. */
  numbered: string;
  isQuoted: boolean;
}

export interface Step {
  kind: "step";
  key: string;
  /** The body as written, and where it starts. It is split once the row's arguments are known. */
  body: string;
  bodyPlace: Place;
  place: Place;
}

export type FlowNode =
  | Step
  | { kind: "json"; expression: string; place: Place }
  | { kind: "merge"; members: [name: string, value: Operand][]; place: Place }
  | { kind: "each"; each: FlowNode; place: Place }
  | { kind: "parallel"; branches: Sequence[]; place: Place }
  | { kind: "conditional"; test: FlowNode; onSuccess: FlowNode; onFailure?: FlowNode; place: Place };

export type Sequence = { node: FlowNode; binds?: string }[];

export function stepsOf(sequence: Sequence): Step[] {
  const within = (node: FlowNode | undefined): Step[] => {
    if (node?.kind === "step") return [node];
    if (node?.kind === "each") return within(node.each);
    if (node?.kind === "parallel") return node.branches.flatMap(stepsOf);
    return node?.kind === "conditional" ? [node.test, node.onSuccess, node.onFailure].flatMap(within) : [];
  };
  return sequence.flatMap(({ node }) => within(node));
}

export const keysOf = (sequence: Sequence): string[] => [...new Set(stepsOf(sequence).map(({ key }) => key))];

export const flowError = ({ line, column }: Place, problem: string, fix: string): GrammarError =>
  new GrammarError("invalid_row", `Line ${line}, column ${column}: ${problem}`, fix, { line, column });

/** Puts each flow after the rows that it mentions, so that rows written together can be checked one by one. */
export function stepsFirst<Written extends { key?: unknown; type?: unknown; content?: unknown }>(
  rows: Written[],
): Written[] {
  const byKey = new Map(rows.map((row) => [String(row.key).toUpperCase(), row]));
  const seen = new Set<Written>();
  const ordered: Written[] = [];
  const visit = (row: Written | undefined): void => {
    if (!row || seen.has(row)) return;
    seen.add(row);
    if (row.type === "flow") for (const key of keysMentionedIn(String(row.content))) visit(byKey.get(key));
    ordered.push(row);
  };
  for (const row of rows) visit(row);
  return ordered;
}

/** All that may be a step's key in a flow's text, found without parsing it. */
export const keysMentionedIn = (content: string): string[] =>
  content.match(/\b[A-Z][A-Z0-9_]{0,63}(?=:)/g) ?? [];
