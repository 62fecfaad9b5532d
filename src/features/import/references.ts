import { GrammarError, messageOf, quoted } from "../../kernel/errors.js";
import { isJsonObject, type Json, type JsonObject, member } from "../../kernel/json.js";
import { spend } from "../../kernel/metering/meter.js";
import { isUrl } from "../../util/url.js";

/** An optional file only describes a result. Those are asked for last, and an import goes on without them. */
export type Read = (url: URL, isOptional?: boolean) => Promise<Uint8Array>;

/** Members that hold data or that no row uses, so the files they refer to are never read. */
const UNUSED = /^(?:x-.*|default|enum|const|callbacks|links|headers|externalDocs)$/;
const UNUSED_IN_RESPONSES = /^(?:x-.*|itemSchema|examples?|links)$/;
/** Members whose own members are named by the author. */
const NAME_MAPS = new Set([
  "properties",
  "patternProperties",
  "dependentSchemas",
  "examples",
  "additionalOperations",
]);

const MOST_DEPTH = 500;

interface Scope {
  base: URL;
  unused: RegExp;
  isOptional?: boolean;
}

/** Finds what each `$ref` points to ahead of time, so that the conversion itself never waits. */
export class References {
  private readonly documents = new Map<string, Promise<Json>>();
  private readonly targets = new WeakMap<JsonObject, Json | Error>();
  /** One set for each scope: a part that was skimmed for a response must be walked again for a request. */
  private readonly visited = new Map(
    [UNUSED, UNUSED_IN_RESPONSES].map((unused) => [unused, new WeakSet<object>()]),
  );
  private readonly responseSchemas: { schema: Json; base: URL }[] = [];
  /** The address that the root document gives itself with `$self`. */
  private readonly self?: URL;

  constructor(
    private readonly location: URL,
    root: JsonObject,
    private readonly readDocument: (url: URL, isOptional?: boolean) => Promise<Json>,
  ) {
    this.documents.set(withoutFragment(location).href, Promise.resolve(root));
    if (typeof root.$self === "string" && isUrl(root.$self, location.href))
      this.self = withoutFragment(new URL(root.$self, location));
  }

  /** Reads every file that this part of the root document leads to. */
  async load(part: Json | undefined): Promise<void> {
    const pending: Promise<void>[] = [];
    this.walk(part, { base: this.location, unused: UNUSED }, pending);
    for (const link of pending) await link;
  }

  /** Reads the files that the loaded responses' schemas lead to. It comes last, so that they take no other's room. */
  async loadResponseSchemas(): Promise<void> {
    const pending: Promise<void>[] = [];
    for (const { schema, base } of this.responseSchemas)
      this.walk(schema, { base, unused: UNUSED, isOptional: true }, pending);
    for (const link of pending) await link;
  }

  /** What a `$ref` points to. Throws when it could not be followed. */
  targetOf(reference: JsonObject): Json {
    const target = this.targets.get(reference);
    if (target instanceof Error) throw target;
    return target ?? null;
  }

  canFollow(reference: JsonObject): boolean {
    return !(this.targets.get(reference) instanceof Error);
  }

  /** Follows references to their end. Members written beside a `$ref` win. */
  resolve(node: Json | undefined): Json | undefined {
    const chain: JsonObject[] = [];
    let current = node;
    while (isReference(current)) {
      spend(chain.length);
      if (chain.includes(current)) throw new Error(`The reference ${quoted(current.$ref)} leads to itself.`);
      chain.push(current);
      current = this.targetOf(current);
    }
    if (!isJsonObject(current) || chain.length === 0) return current;
    const { $ref: _, ...merged }: JsonObject = Object.assign({}, current, ...chain.reverse());
    spend(5 * Object.keys(merged).length);
    return merged;
  }

  object(node: Json | undefined): JsonObject {
    const resolved = this.resolve(node);
    return isJsonObject(resolved) ? resolved : {};
  }

  list(node: Json | undefined): JsonObject[] {
    const resolved = this.resolve(node);
    return Array.isArray(resolved) ? resolved.map((item) => this.object(item)) : [];
  }

  /** Like `resolve`, but ignores a broken reference: missing prose or examples should not skip an operation. */
  optional(node: Json | undefined): Json | undefined {
    try {
      return this.resolve(node);
    } catch {
      return undefined;
    }
  }

  text(node: Json | undefined): string {
    const resolved = this.optional(node);
    return typeof resolved === "string" ? resolved : "";
  }

  private walk(
    node: Json | undefined,
    scope: Scope,
    pending: Promise<void>[],
    depth = 0,
    isNameMap = false,
  ): void {
    const visited = this.visited.get(scope.unused);
    if (typeof node !== "object" || node === null || visited?.has(node)) return;
    if (depth > MOST_DEPTH)
      throw new GrammarError(
        "invalid",
        `The description is nested more than ${MOST_DEPTH} deep.`,
        "Move the inner parts to components, and refer to them with $ref.",
      );
    visited?.add(node);
    if (isReference(node)) pending.push(this.link(node, scope, pending));
    for (const name of Object.keys(node)) {
      const child = (node as JsonObject)[name];
      if (typeof child !== "object") continue;
      if (isNameMap) this.walk(child, scope, pending, depth + 1);
      // Only the names of a response's headers are used.
      else if (name === "headers" && !isReference(child)) continue;
      else if (name === "responses")
        this.walk(child, { ...scope, unused: UNUSED_IN_RESPONSES }, pending, depth + 1);
      else if (name === "schema" && scope.unused === UNUSED_IN_RESPONSES)
        this.responseSchemas.push({ schema: child, base: scope.base });
      else if (!scope.unused.test(name)) this.walk(child, scope, pending, depth + 1, NAME_MAPS.has(name));
    }
  }

  private async link(reference: Reference, scope: Scope, pending: Promise<void>[]): Promise<void> {
    try {
      const url = this.addressOf(reference.$ref, scope.base);
      if (
        !/^https?:$/.test(url.protocol) &&
        (url.protocol !== "file:" || scope.base.protocol !== "file:" || url.host)
      ) {
        throw new Error(
          "only a local file may refer to a local file, and other references must be http or https",
        );
      }
      const target = await this.find(url, scope.isOptional);
      this.targets.set(reference, target);
      this.walk(target, { ...scope, base: url }, pending);
    } catch (error) {
      const cause = messageOf(error).replace(/\.$/, "");
      this.targets.set(
        reference,
        new Error(`The reference ${quoted(reference.$ref, 200)} cannot be followed: ${cause}.`),
      );
    }
  }

  /** Where to read what a reference names. A local description's files are beside it, wherever it is published. */
  private addressOf(reference: string, base: URL): URL {
    const { self, location } = this;
    if (!self || reference.startsWith("#")) return new URL(reference, base);
    const isInRoot = withoutFragment(base).href === withoutFragment(location).href;
    const url = new URL(reference, isInRoot && isUrl(reference, self.href) ? self : base);
    if (withoutFragment(url).href === self.href) return new URL(url.hash, location);
    if (base.protocol !== "file:") return url;
    const folder = self.href.replace(/[^/]*$/, "");
    return folder && url.href.startsWith(folder) && isUrl(reference)
      ? new URL(`./${url.href.slice(folder.length)}`, location)
      : new URL(reference, base);
  }

  private async find(url: URL, isOptional?: boolean): Promise<Json> {
    const file = withoutFragment(url);
    const document = this.documents.get(file.href) ?? this.readDocument(file, isOptional);
    this.documents.set(file.href, document);
    const pointer = decodeURIComponent(url.hash.slice(1));
    let node: Json | undefined = await document;
    for (const step of pointer === "" ? [] : pointer.replace(/^\//, "").split("/")) {
      const name = step.replaceAll("~1", "/").replaceAll("~0", "~");
      node = typeof node === "object" && node !== null ? member(node as JsonObject, name) : undefined;
    }
    if (node === undefined) throw new Error("nothing is there");
    return node;
  }
}

type Reference = JsonObject & { $ref: string };

export const isReference = (node: Json | undefined): node is Reference =>
  isJsonObject(node) && typeof node.$ref === "string";

const withoutFragment = (url: URL): URL => new URL(url.href.replace(/#.*/s, ""));
