import { type JsonObject, stringsOf } from "../../../kernel/json.js";
import { type Offer, offerOf, targetOfOffer } from "../../../kernel/syntax/mcp-offers.js";
import type { Offerings } from "../../../runners/mcp/session.js";

const text = (description: string): JsonObject => ({ type: "string", description });

const COMPLETING = {
  argument: text("for complete, the argument's name"),
  value: text("for complete, what has been typed so far"),
};
const ARGUMENTS = { type: "object", additionalProperties: { type: "string" } };

const asTool = (offer: Offer, description: string, properties: JsonObject): JsonObject => ({
  name: targetOfOffer(offer),
  description,
  inputSchema: { type: "object", properties, additionalProperties: false },
  annotations: { readOnlyHint: true },
});

const RESOURCES = asTool("resources", "List this server's resources, or read one by its URI.", {
  uri: text("the resource to read; leave it out to list them"),
  action: { type: "string", enum: ["list", "templates", "read", "complete", "watch"] },
  ...COMPLETING,
  arguments: { ...ARGUMENTS, description: "for complete, the template's other values" },
});

const PROMPTS = asTool("prompts", "List this server's prompts, or get one by its name.", {
  name: text("the prompt to get; leave it out to list them"),
  arguments: { ...ARGUMENTS, description: "the prompt's arguments" },
  action: { type: "string", enum: ["list", "get", "complete"] },
  ...COMPLETING,
});

/** A server's tools, and a stand-in for each other thing that it offers, so that all are synced and pinned alike. */
export function listingOf({ tools, hasResources, hasPrompts, instructions }: Offerings): JsonObject[] {
  return [
    // A tool that took a stand-in's name would get its row, which only reads.
    ...tools.filter(({ name }) => !offerOf(stringsOf(name)[0] ?? "")),
    ...(hasResources ? [RESOURCES] : []),
    ...(hasPrompts ? [PROMPTS] : []),
    ...(instructions?.trim() ? [asTool("instructions", instructions, {})] : []),
  ];
}
