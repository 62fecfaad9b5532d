import { compile, TreeInterpreter } from "@jmespath-community/jmespath";
import { GrammarError, messageOf, quoted } from "./errors.js";
import { isJsonObject, type Json, member, parseNumber, sizeOf, stringifyJson } from "./json.js";

type Node = ReturnType<typeof compile>;
interface Interpreter {
  search(node: Node, value: Json): Json;
  visit(node: Node, value: Json): Json;
}

const MAX_EXPRESSION_CHARS = 2000;
const MAX_STEPS = 5_000_000;
const MAX_GROWTH = 8;
const MIN_ROOM = 1_000_000;
/** Extensions to JMESPath whose cost can grow much faster than their input. */
const UNBOUNDED_FUNCTIONS = /^(?:trim|pad|replace)/;
/** Stands in for a long integer, whose digits the library's parser would round. */
const LONG_INTEGER = "\uFFFF";

/** The library's interpreter, taught about long integers and held to a budget of steps and size. */
class BoundedInterpreter extends (TreeInterpreter.constructor as new () => Interpreter) {
  private steps = 0;
  private readonly sizes = new WeakMap<object, number>();

  constructor(private readonly input: Json) {
    super();
  }

  override visit(node: Node, value: Json): Json {
    if (++this.steps > MAX_STEPS) throw new Error("it takes too many steps");
    const result = this.evaluate(node, value);
    const builds =
      node.type === "Function" || node.type.startsWith("MultiSelect") || node.type.endsWith("Projection");
    const size = builds ? sizeOf(result, this.sizes) : 0;
    if (size > MIN_ROOM && size > MAX_GROWTH * sizeOf(this.input, this.sizes))
      throw new Error("its result grows too large");
    return result;
  }

  private evaluate(node: Node, value: Json): Json {
    if (node.type === "Field") return isJsonObject(value) ? (member(value, node.name) ?? null) : null;
    if (node.type === "LetExpression" || node.type === "Root") throw new Error("let and $ are not supported");
    if (node.type === "Function" && UNBOUNDED_FUNCTIONS.test(node.name))
      throw new Error(`${node.name}() is not supported`);
    const ordered =
      node.type === "Function" ? this.orderLongIntegers(node.name, node.children, value) : undefined;
    if (ordered !== undefined) return ordered;
    if (node.type === "Literal" && typeof node.value === "string" && node.value.startsWith(LONG_INTEGER)) {
      return parseNumber(node.value.slice(1));
    }
    if (node.type === "Function" && node.name === "to_string" && node.children.length === 1) {
      const argument = this.visit(node.children[0] as Node, value);
      return typeof argument === "string" ? argument : stringifyJson(argument);
    }
    if (node.type !== "Comparator" || node.name === "EQ" || node.name === "NE")
      return super.visit(node, value);
    const [left, right] = [this.visit(node.left, value), this.visit(node.right, value)];
    if (!isNumeric(left) || !isNumeric(right)) return null;
    return { GT: left > right, GTE: left >= right, LT: left < right, LTE: left <= right }[node.name];
  }

  /** `sort`, `min`, `max` and their `_by` forms, when a key is a long integer. */
  private orderLongIntegers(name: string, [list, by]: Node[], value: Json): Json | undefined {
    const items = list && /^(?:sort|min|max)(?:_by)?$/.test(name) ? this.visit(list, value) : undefined;
    if (!Array.isArray(items)) return undefined;
    const keyed = items.map((item) => ({
      item,
      key: by?.type === "ExpressionReference" ? this.visit(by.child, item) : item,
    }));
    if (!keyed.some(({ key }) => typeof key === "bigint")) return undefined;
    const sorted = keyed
      .sort(({ key: first }, { key: second }) => {
        if (!isNumeric(first) || !isNumeric(second))
          throw new Error(`${name}() was given numbers mixed with other values`);
        return first < second ? -1 : Number(first > second);
      })
      .map(({ item }) => item);
    return name.startsWith("sort") ? sorted : sorted.at(name.startsWith("min") ? 0 : -1);
  }
}

const isNumeric = (value: Json): value is number | bigint =>
  typeof value === "number" || typeof value === "bigint";

/** Compiles a JMESPath expression. Both the compiling and the function returned throw `bad_request`. */
export function compileSelect(expression: string): (value: Json) => Json {
  const attempt = <T>(problem: string, action: () => T): T => {
    try {
      return action();
    } catch (error) {
      throw new GrammarError(
        "bad_request",
        `The expression ${quoted(expression)} ${problem}: ${messageOf(error)}`,
        "Write JMESPath, such as items[0].name or items[?size > `2`].id.",
      );
    }
  };
  const node = attempt("is not JMESPath", () => {
    if (expression.length > MAX_EXPRESSION_CHARS)
      throw new Error(`it is over ${MAX_EXPRESSION_CHARS} characters`);
    return compile(expression.replace(/`(-?\d{16,})`/g, `\`"${LONG_INTEGER}$1"\``));
  });
  return (value) => attempt("failed", () => new BoundedInterpreter(value).search(node, value) ?? null);
}
