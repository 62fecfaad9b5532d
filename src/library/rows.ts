// The build replaces this file's declarations with `ServerRows` written out, so that they need no inner type.
import type { RowKey, Rows } from "../kernel/capability.js";
import type { Json } from "../kernel/json.js";

/** The same type with every name in it spelled out. Any JSON, and whatever nests very deep, is `unknown`. */
type Expanded<Value, Depth extends unknown[] = []> = [Json] extends [Value]
  ? unknown
  : Depth["length"] extends 10
    ? unknown
    : ExpandedMember<Value, [...Depth, unknown]>[0];

/** The compiler keeps a union's name unless its members change, so each is put in a tuple here and taken out above. */
type ExpandedMember<Value, Depth extends unknown[]> = Value extends (infer Item)[]
  ? [Expanded<Item, Depth>[]]
  : Value extends object
    ? [{ [Name in keyof Value]: Expanded<Value[Name], Depth> } & {}]
    : [Value];

/** The arguments and result of each of the server's own rows, by key. */
export type ServerRows = {
  [Key in RowKey]: { args: Expanded<Rows[Key]["args"]>; result: Expanded<Rows[Key]["result"]> };
};
