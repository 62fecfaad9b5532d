import type { JsonObject } from "../../../kernel/json.js";
import { bodyKindOf, HEADER_NAME, HEADER_VALUE } from "../../../kernel/syntax/placement.js";
import { objectOr, stringsOf } from "../loose.js";
import { plainText } from "../text.js";
import type { Description, Operation } from "./description.js";

export interface Success {
  /** Such as `201`, or `2xx` when the description names none. */
  status: string;
  description: string;
  /** The Accept header. Some APIs answer in XML unless they are asked for JSON. */
  accept?: string;
}

export function successOf({ root, refs, isSwagger }: Description, { definition }: Operation): Success {
  const responses = Object.entries(objectOr(refs.optional(definition.responses)))
    .filter(([status]) => status.startsWith("2"))
    .map(([status, response]): [string, JsonObject] => [status, objectOr(refs.optional(response))]);
  const offered = isSwagger
    ? stringsOf(definition.produces ?? root.produces)
    : responses.flatMap(([, { content }]) => Object.keys(objectOr(content)));
  const types = [...new Set(offered)].filter((type) => HEADER_VALUE.test(type));
  const [status = "2xx", response = {}] = responses[0] ?? [];
  return {
    status: plainText(status),
    description: plainText(refs.text(response.description)),
    accept:
      types.find((type) => type === "application/json") ??
      types.find((type) => bodyKindOf(type) === "json") ??
      (types.join(", ") || undefined),
  };
}

/** The headers that any of an operation's responses declares. OpenAPI says to ignore Content-Type there. */
export function responseHeadersOf({ refs }: Description, { definition }: Operation): string[] {
  const names = Object.values(objectOr(refs.optional(definition.responses)))
    .flatMap((response) => Object.keys(objectOr(refs.optional(objectOr(refs.optional(response)).headers))))
    .map((name) => name.toLowerCase());
  return [...new Set(names)].filter(
    (name) => HEADER_NAME.test(name) && !/^(?:content-type$|set-cookie)/.test(name),
  );
}
