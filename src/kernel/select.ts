import { compile, TreeInterpreter } from "@jmespath-community/jmespath";
import { GrammarError, messageOf, quoted } from "./errors.js";
import { isJsonObject, isNumeric, type Json, member, parseNumber, sizeOf, textOf } from "./json.js";
import { ifQuick, OVER_BUDGET, risk, spend } from "./metering/meter.js";
import type { Offload } from "./metering/offload.js";

type Node = ReturnType<typeof compile>;
interface Interpreter {
  runtime: { callFunction(name: string, args: Json[]): Json };
  search(node: Node, value: Json): Json;
  visit(node: Node, value: Json): Json;
}

const MAX_EXPRESSION_CHARS = 2000;
const MAX_GROWTH = 8;
const MIN_ROOM = 1_000_000;
/** Extensions to JMESPath whose cost can grow much faster than their input. */
const UNBOUNDED_FUNCTIONS = /^(?:trim|pad|replace)/;
/** Stands in for a long integer, whose digits the library's parser would round. */
const LONG_INTEGER = "\uFFFF";
/** Functions that do not look inside a list. */
const SHALLOW_FUNCTIONS = /^(?:length|type|not_null|to_array)$/;
const ORDERING_FUNCTIONS = /^(?:sort|min|max)(?:_by)?$/;

/** The library's interpreter, taught about long integers, and metered in steps and size. */
class BoundedInterpreter extends (TreeInterpreter.constructor as new () => Interpreter) {
  private readonly sizes = new WeakMap<object, number>();
  /** The nodes whose values are taken as true or false, for which the library lists an object's names. */
  private readonly conditions = new Set<Node>();

  constructor(private readonly input: Json) {
    super();
  }

  override visit(node: Node, value: Json): Json {
    spend(2);
    if (node.type === "Slice") spend(lengthOf(value));
    if (node.type === "OrExpression" || node.type === "AndExpression") this.conditions.add(node.left);
    if (node.type === "NotExpression") this.conditions.add(node.child);
    if ("condition" in node) this.conditions.add(node.condition);
    const result = this.evaluate(node, value);
    if (isJsonObject(result) && this.conditions.has(node)) this.read(result);
    if (node.type === "Flatten") spend(lengthOf(result));
    const builds =
      node.type === "Function" || node.type.startsWith("MultiSelect") || node.type.endsWith("Projection");
    if (builds) this.checkGrowth(sizeOf(result, this.sizes));
    return result;
  }

  private checkGrowth(size: number): void {
    // Whoever gets the result has to write it out.
    if (size > MIN_ROOM) risk(size);
    if (size > MIN_ROOM && size > MAX_GROWTH * sizeOf(this.input, this.sizes))
      throw new Error("its result grows too large");
  }

  /** Pays for reading the whole of a value. */
  private read(value: Json): void {
    const size = sizeOf(value, this.sizes);
    spend(size / 16);
    risk(size);
  }

  private evaluate(node: Node, value: Json): Json {
    if (node.type === "Field") return isJsonObject(value) ? (member(value, node.name) ?? null) : null;
    if (node.type === "LetExpression" || node.type === "Root") throw new Error("let and $ are not supported");
    if (node.type === "Literal" && typeof node.value === "string" && node.value.startsWith(LONG_INTEGER)) {
      return parseNumber(node.value.slice(1));
    }
    if (node.type === "Function") {
      const args = node.children.map((child) => this.visit(child, value));
      return this.call(node.name, args);
    }
    if (node.type !== "Comparator") return super.visit(node, value);
    const [left, right] = [this.visit(node.left, value), this.visit(node.right, value)];
    if (node.name === "EQ" || node.name === "NE") {
      if (typeof left === typeof right && left !== null && right !== null) this.read([left, right]);
      return super.visit({ ...node, left: literal(left), right: literal(right) }, value);
    }
    if (!isNumeric(left) || !isNumeric(right)) return null;
    return { GT: left > right, GTE: left >= right, LT: left < right, LTE: left <= right }[node.name];
  }

  private call(name: string, args: Json[]): Json {
    if (UNBOUNDED_FUNCTIONS.test(name)) throw new Error(`${name}() is not supported`);
    const [first = null, second = null] = args;
    if (!(SHALLOW_FUNCTIONS.test(name) && Array.isArray(first))) this.read(args);
    if (name === "join") this.checkGrowth(lengthOf(first) * lengthOf(second));
    if (name === "find_last") risk((lengthOf(first) * lengthOf(second)) / 64);
    if (name === "type" && args.length === 1 && typeof first === "bigint") return "number";
    if (name === "to_string" && args.length === 1) return textOf(first);
    const isOrdering = ORDERING_FUNCTIONS.test(name) && args.length === (name.endsWith("_by") ? 2 : 1);
    if (isOrdering && Array.isArray(first) && first.length > 0) return this.order(name, first, args[1]);
    return this.runtime.callFunction(name, args);
  }

  /** The library's own `sort`, `min`, `max` and their `_by` forms know no long integers, and find each key many times. */
  private order(name: string, items: Json[], by: Json | undefined): Json {
    if (by !== undefined && !(isJsonObject(by) && by.expref))
      throw new Error(`${name}() takes an expression, such as &name`);
    const keys = by === undefined ? items : items.map((item) => this.visit(by as unknown as Node, item));
    if (!keys.every(isNumeric) && !keys.every((key) => typeof key === "string"))
      throw new Error(`${name}() takes only numbers or only strings, not mixed with other values`);
    this.read(keys);
    const keyed = items.map((item, index) => ({ item, key: comparable(keys[index] as Key) }));
    if (name.startsWith("min")) return keyed.reduce((best, next) => (next.key < best.key ? next : best)).item;
    if (name.startsWith("max")) return keyed.reduce((best, next) => (next.key > best.key ? next : best)).item;
    spend(items.length * Math.log2(items.length + 1) * 0.5);
    return keyed
      .sort((one, other) => (one.key < other.key ? -1 : Number(one.key > other.key)))
      .map(({ item }) => item);
  }
}

type Key = string | number | bigint;

/** JMESPath orders text by code points, so surrogates must come after all other UTF-16 units. */
const comparable = (key: Key): Key =>
  typeof key === "string"
    ? key.replace(/[\uD800-\uFFFF]/g, (unit) =>
        String.fromCharCode(unit.charCodeAt(0) + (unit < "\uE000" ? 0x2000 : -0x800)),
      )
    : key;

const literal = (value: Json): Node => ({ type: "Literal", value }) as Node;

const lengthOf = (value: Json): number =>
  typeof value === "string" || Array.isArray(value) ? value.length : 0;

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

/** The same for a server, whose thread a costly expression must not hold. */
export function meteredSelect(expression: string): (value: Json, offload: Offload) => Promise<Json> {
  const select = compileSelect(expression);
  return async (value, offload) => {
    const quick = ifQuick(() => select(value));
    return quick === OVER_BUDGET ? offload("select", expression, value) : quick;
  };
}
