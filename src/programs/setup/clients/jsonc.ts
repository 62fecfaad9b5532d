import {
  createScanner,
  getNodeValue,
  type Node,
  type ParseError,
  parseTree,
  printParseErrorCode,
} from "jsonc-parser";
import type { Json } from "../../../kernel/json.js";
import { cut, type Format, lineEndOf, lineStartOf, nested, SyntaxFault, splice } from "./format.js";

/** JSON with comments. The library's own `modify` reformats neighbours and drops their comments, so edits are made here. */
export const jsonc: Format = {
  name: "JSON",
  parse(text) {
    const root = treeOf(text);
    return root ? JSON.parse(JSON.stringify(getNodeValue(root))) : {};
  },
  set,
  remove,
};

function treeOf(text: string): Node | undefined {
  const errors: ParseError[] = [];
  const root = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  const [first] = errors;
  if (!first) return root;
  const lines = text.slice(0, first.offset).split(/\r\n|\n|\r/);
  const problem = printParseErrorCode(first.error).replace(/\B[A-Z]/g, " $&");
  throw new SyntaxFault(problem.toLowerCase(), lines.length, (lines.at(-1)?.length ?? 0) + 1);
}

const endOf = (node: Node): number => node.offset + node.length;

/** Of two members with one name, clients read the last. */
const memberOf = (object: Node | undefined, key: string): Node | undefined =>
  object?.type === "object"
    ? object.children?.findLast(({ children }) => children?.[0]?.value === key)
    : undefined;

function commaAfter(text: string, node: Node): number | undefined {
  const scanner = createScanner(text, true);
  scanner.setPosition(endOf(node));
  scanner.scan();
  return text[scanner.getTokenOffset()] === "," ? scanner.getTokenOffset() : undefined;
}

const indentAt = (text: string, offset: number): string =>
  /^[ \t]*/.exec(text.slice(lineStartOf(text, offset), offset))?.[0] ?? "";

const indentUnitOf = (text: string): string => /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ";

const render = (text: string, value: Json, indent: string): string =>
  JSON.stringify(value, null, indentUnitOf(text)).replaceAll("\n", lineEndOf(text) + indent);

function set(text: string, path: string[], value: Json): string {
  let node = treeOf(text);
  if (!node) {
    const separator = /[^\r\n]$/.test(text) ? lineEndOf(text) : "";
    return text + separator + render(text, nested(path, value), "") + lineEndOf(text);
  }
  let rest = path;
  while (rest[0] !== undefined && node.type === "object") {
    const inner: Node | undefined = memberOf(node, rest[0])?.children?.[1];
    if (!inner) return append(text, node, rest[0], nested(rest.slice(1), value));
    [node, rest] = [inner, rest.slice(1)];
  }
  return splice(
    text,
    node.offset,
    endOf(node),
    render(text, nested(rest, value), indentAt(text, node.offset)),
  );
}

function append(text: string, object: Node, key: string, value: Json): string {
  const last = object.children?.at(-1);
  const outer = indentAt(text, object.offset);
  const indent =
    last && last.offset - lineStartOf(text, last.offset) === indentAt(text, last.offset).length
      ? indentAt(text, last.offset)
      : outer + indentUnitOf(text);
  const hasTrailingComma = last !== undefined && commaAfter(text, last) !== undefined;
  const close = endOf(object) - 1;
  // The new member goes after the last one's comments, at the end of its line.
  const gap = text.slice(text.slice(0, close).trimEnd().length, close);
  const lineBreak = gap.search(/[\r\n]/);
  const at = lineBreak < 0 ? close : close - gap.length + lineBreak;
  const member = [
    `${lineEndOf(text)}${indent}${JSON.stringify(key)}: ${render(text, value, indent)}`,
    hasTrailingComma ? "," : "",
    lineBreak < 0 ? lineEndOf(text) + outer : "",
  ].join("");
  const added = splice(text, at, at, member);
  return last && !hasTrailingComma ? splice(added, endOf(last), endOf(last), ",") : added;
}

function remove(text: string, path: string[]): string {
  const object = path.slice(0, -1).reduce((node, key) => memberOf(node, key)?.children?.[1], treeOf(text));
  const member = memberOf(object, path.at(-1) ?? "");
  if (!member) return text;
  const previous = object?.children?.[object.children.indexOf(member) - 1];
  const own = commaAfter(text, member);
  let edited = cut(own === undefined ? text : cut(text, own, own + 1), member.offset, endOf(member));
  const dangling = own === undefined && previous ? commaAfter(text, previous) : undefined;
  if (dangling !== undefined) edited = cut(edited, dangling, dangling + 1);
  // An earlier member with the same name would now come to light.
  return remove(edited, path);
}
