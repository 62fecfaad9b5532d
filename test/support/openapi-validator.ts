import { readFileSync } from "node:fs";
import { Ajv2020 } from "ajv/dist/2020.js";
import addFormats from "ajv-formats";
import { parse } from "yaml";

// Judges requests against a description. It shares no code with the importer, so that it can catch its faults.

export interface Sent {
  method: string;
  /** Path and query, without the base path. */
  url: string;
  headers: Record<string, string | string[] | undefined>;
  body: Buffer;
}

// biome-ignore lint/suspicious/noExplicitAny: a description has no fixed shape
type Node = any;
/** A node, and the URL that says where it is. */
type Located = { node: Node; at: string };
type Route = { template: string; values: URLSearchParams };

const DELIMITERS = { ssv: " ", spaceDelimited: " ", tsv: "\t", pipes: "|", pipeDelimited: "|" };

export class RequestValidator {
  private readonly documents = new Map<string, Node>();
  private readonly names = new Map<string, string>();
  private readonly ajv = new Ajv2020({
    strict: false,
    logger: false,
    validateSchema: false,
    unicodeRegExp: false,
    inlineRefs: false,
    code: { optimize: false },
  });
  private readonly root: Located;

  constructor(file: URL) {
    addFormats.default(this.ajv);
    this.root = { node: this.document(file.href), at: `${file.href}#` };
  }

  /** Each operation that the request could be for, with the ways in which it breaks the description. */
  async judge(sent: Sent): Promise<Map<string, string[]>> {
    const url = new URL(`http://mock${sent.url}`);
    const type = String(sent.headers["content-type"] ?? "");
    const form = /form/.test(type) ? await formOf(sent.body, type) : new URLSearchParams();
    const routes = this.routes(sent.method.toLowerCase(), url);
    return new Map(
      routes.map((route) => [
        `${sent.method} ${route.template}`,
        this.operationProblems(route, sent, url, form),
      ]),
    );
  }

  private operationProblems(route: Route, sent: Sent, url: URL, form: URLSearchParams): string[] {
    const item = this.child(this.root, "paths", route.template);
    const operation = this.child(item, sent.method.toLowerCase());
    const declared = [item, operation].flatMap((holder) => this.children(this.child(holder, "parameters")));
    const parameters = [...new Map(declared.map((one) => [`${one.node.in} ${one.node.name}`, one])).values()];
    const type = String(sent.headers["content-type"] ?? "");
    const cookies = new URLSearchParams(String(sent.headers.cookie ?? "").replaceAll("; ", "&"));
    const places = { path: route.values, query: url.searchParams, formData: form, cookie: cookies };
    const problems = this.securityProblems(operation.node.security ?? this.root.node.security, sent, url);
    for (const parameter of parameters.filter(({ node }) => node.in !== "body")) {
      const { in: place, name } = parameter.node;
      const texts =
        place === "header" ? [sent.headers[name.toLowerCase()] ?? []].flat() : places[place].getAll(name);
      if (texts.length === 0) {
        if (parameter.node.required === true) problems.push(`missing ${place} parameter ${name}`);
        continue;
      }
      const schema = parameter.node.schema ? this.child(parameter, "schema") : parameter;
      const value = this.reading(texts, parameter.node, [schema]);
      problems.push(...this.problems(schema, value, name));
    }
    const body = parameters.find(({ node }) => node.in === "body") ?? this.child(operation, "requestBody");
    if (body.node) problems.push(...this.bodyProblems(body, operation, sent.body, type, form));
    else if (sent.body.length > 0 && !parameters.some(({ node }) => node.in === "formData"))
      problems.push("unexpected body");
    return problems;
  }

  private routes(method: string, url: URL): Route[] {
    return Object.keys(this.root.node.paths).flatMap((template) => {
      const [path, query = ""] = template.split("?");
      const pattern = path
        .replace(/[<> ]/g, encodeURI)
        .replace(/[.$()]/g, "\\$&")
        .replace(/\{[^}]+\}/g, "([^/]+)");
      const found = new RegExp(`^${pattern}$`).exec(url.pathname);
      if (!found || !url.search.includes(query)) return [];
      if (!this.child(this.root, "paths", template).node[method]) return [];
      const names = [...path.matchAll(/\{([^}]+)\}/g)].map((name) => name[1]);
      const values = new URLSearchParams(
        names.map((name, index) => [name, decodeURIComponent(found[index + 1])]),
      );
      return { template, values };
    });
  }

  private securityProblems(alternatives: Node[] = [], { headers }: Sent, url: URL): string[] {
    const schemes = this.root.node.securityDefinitions ?? this.root.node.components?.securitySchemes;
    const isMet = (name: string) => {
      const { type, scheme = type, in: place, name: key } = schemes[name];
      if (type === "apiKey")
        return place === "query" ? url.searchParams.has(key) : key.toLowerCase() in headers;
      return String(headers.authorization).startsWith(scheme === "basic" ? "Basic " : "Bearer ");
    };
    const isAllowed =
      alternatives.length === 0 || alternatives.some((names) => Object.keys(names).every(isMet));
    return isAllowed ? [] : ["missing credential"];
  }

  private bodyProblems(
    body: Located,
    operation: Located,
    bytes: Buffer,
    type: string,
    form: URLSearchParams,
  ) {
    if (type === "") return body.node.required === true ? ["missing body"] : [];
    const essence = type.split(";")[0];
    const offered = body.node.content
      ? Object.keys(body.node.content)
      : (operation.node.consumes ?? this.root.node.consumes ?? []);
    const declared = offered.find((name: string) => name.startsWith(essence));
    if (!declared) return [`body of undeclared type ${essence}`];
    const media = body.node.content ? this.child(body, "content", declared) : body;
    const schema = this.child(media, "schema");
    if (!schema.node) return [];
    if (essence.endsWith("json")) return this.problems(schema, JSON.parse(bytes.toString()), "body");
    if (!/form/.test(essence)) return bytes.length > 0 ? [] : ["empty body"];
    const fields = {};
    for (const name of new Set(form.keys())) {
      fields[name] = this.reading(
        form.getAll(name),
        media.node.encoding?.[name] ?? {},
        this.members(schema, name),
      );
    }
    return this.problems(schema, fields, "body");
  }

  private members(schema: Located, name: string): Located[] {
    const parts = ["allOf", "anyOf", "oneOf"].flatMap((keyword) =>
      this.children(this.child(schema, keyword)),
    );
    const own = this.child(schema, "properties", name);
    return [...(own.node ? [own] : []), ...parts.flatMap((part) => this.members(part, name))];
  }

  /** Text on the wire has no type, so this takes the first reading of it that a schema accepts. */
  private reading(texts: string[], style: Node, schemas: Located[]): unknown {
    const isRepeated = this.root.node.swagger
      ? style.collectionFormat === "multi"
      : (style.explode ?? !["path", "header"].includes(style.in));
    const items = isRepeated
      ? texts
      : texts[0].split(DELIMITERS[style.collectionFormat ?? style.style] ?? ",");
    const readings = [...(texts.length === 1 ? [texts[0], typed(texts[0])] : []), items, items.map(typed)];
    for (const reading of readings) {
      for (const schema of schemas) if (this.problems(schema, reading, "").length === 0) return reading;
    }
    return readings[0];
  }

  private problems(schema: Located, value: unknown, name: string): string[] {
    if (this.ajv.validate(this.register(schema), value)) return [];
    const error = this.ajv.errors?.at(-1);
    const problem = error?.params.passingSchemas ? "matches several alternatives of a oneOf" : error?.message;
    return [`${name}${error?.instancePath} ${problem}`];
  }

  /** Gives Ajv a schema, and each one that it refers to, under a name of its own. */
  private register({ node, at }: Located): string {
    const known = this.names.get(at);
    if (known) return known;
    const name = `urn:schema:${this.names.size}`;
    this.names.set(at, name);
    const linked = JSON.stringify(node, (keyword, value) =>
      keyword === "$ref" && typeof value === "string"
        ? this.register(this.follow({ node: { $ref: value }, at }))
        : value,
    );
    this.ajv.addSchema(
      JSON.parse(linked, (_, value) => modernised(value)),
      name,
    );
    return name;
  }

  private children(list: Located): Located[] {
    return Object.keys(list.node ?? []).map((index) => this.child(list, index));
  }

  private child(parent: Located, ...steps: string[]): Located {
    return steps.reduce(
      ({ node, at }, step) => this.follow({ node: node?.[step], at: `${at}/${encodeURIComponent(step)}` }),
      parent,
    );
  }

  private follow({ node, at }: Located): Located {
    if (typeof node?.$ref !== "string") return { node, at };
    const [file, pointer = ""] = new URL(node.$ref, at).href.split("#");
    const steps = pointer
      .split("/")
      .slice(1)
      .map((step) => decodeURIComponent(step).replaceAll("~1", "/").replaceAll("~0", "~"));
    return this.follow({
      node: steps.reduce((inner, step) => inner[step], this.document(file)),
      at: `${file}#${pointer}`,
    });
  }

  private document(url: string): Node {
    if (!this.documents.has(url)) {
      const text = readFileSync(new URL(url), "utf8");
      this.documents.set(
        url,
        url.endsWith(".json") ? JSON.parse(text) : parse(text, { maxAliasCount: -1, merge: true }),
      );
    }
    return this.documents.get(url);
  }
}

/** One object of OpenAPI's dialects, as JSON Schema 2020-12. */
function modernised(node: Node): Node {
  if (typeof node !== "object" || node === null || Array.isArray(node)) return node;
  const { $recursiveAnchor: _anchor, $recursiveRef: _ref, ...copy } = node;
  if (typeof copy.required === "boolean") delete copy.required;
  if (copy.enum?.length === 0) delete copy.enum;
  if (copy.type === "file") copy.type = "string";
  for (const [bound, exclusive] of [
    ["minimum", "exclusiveMinimum"],
    ["maximum", "exclusiveMaximum"],
  ]) {
    if (typeof copy[exclusive] === "boolean") copy[exclusive] = copy[exclusive] ? copy[bound] : undefined;
  }
  if (Array.isArray(copy.required))
    copy.required = copy.required.filter((name: string) => !copy.properties?.[name]?.readOnly);
  if (typeof copy.nullable === "boolean" && !copy.type) delete copy.nullable;
  return copy;
}

function typed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

async function formOf(body: Buffer, type: string): Promise<URLSearchParams> {
  const form = new URLSearchParams();
  for (const [name, value] of await new Response(body, { headers: { "content-type": type } }).formData()) {
    form.append(name, typeof value === "string" ? value : await value.text());
  }
  return form;
}
