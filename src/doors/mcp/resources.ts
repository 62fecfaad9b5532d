import {
  type ContentBlock,
  isSpecType,
  type ReadResourceResult,
  type Resource,
  type ResourceTemplateType,
} from "@modelcontextprotocol/server";
import { errorOf } from "../../kernel/answer.js";
import type { Caller } from "../../kernel/caller.js";
import { GrammarError, quoted } from "../../kernel/errors.js";
import { type JsonObject, objectOr } from "../../kernel/json.js";
import type { CallRow, ResourceKind } from "../../kernel/resource-kind.js";
import type { Summary } from "../../kernel/rows/catalog.js";
import type { Directory } from "../../kernel/rows/directory.js";
import { percentDecoded } from "../../kernel/unicode.js";
import type { McpDoorParts } from "./door.js";
import { forSdk, Names, offerRows, type RowCalls } from "./offers.js";
import { fitsTemplate, LONGEST_URI } from "./uri-template.js";

const baseOf = ({ path }: ResourceKind): string => `grammar://${path}/`;

/** Where a URI leads: to one of this server's own kinds, or to an upstream's row. */
export type Place = { name: string } & ({ kind: ResourceKind } | { row: Summary });

const urisFor = async (directory: Directory, caller: Caller): Promise<Names> =>
  new Names(await offerRows(directory, caller, "resources"), "+");

/** The kinds of this server's own that the caller can read. */
export async function kindsFor(
  { directory, resourceKinds }: McpDoorParts,
  caller: Caller,
): Promise<ResourceKind[]> {
  const rows = await Promise.all(resourceKinds.map(({ readBy }) => directory.catalog.find(readBy)));
  return resourceKinds.filter((_, index) => {
    const row = rows[index]?.definition;
    return row?.enabled && caller.mayCall(row);
  });
}

export async function listResources(calls: RowCalls): Promise<Resource[]> {
  const { parts, options } = calls;
  const uris = await urisFor(parts.directory, options.caller);
  const lists = await Promise.all([
    ...uris.rows.map(async (row) =>
      (await resourcesOf(calls, row)).map((item) => ({ ...item, uri: uris.published(row, item.uri) })),
    ),
    ...(await kindsFor(parts, options.caller)).map((kind) => listOwn(calls, kind)),
  ]);
  return lists.flat();
}

export async function listTemplates(calls: RowCalls): Promise<ResourceTemplateType[]> {
  const { parts, options } = calls;
  const uris = await urisFor(parts.directory, options.caller);
  const relayed = await Promise.all(
    uris.rows.map(async (row) =>
      (await templatesOf(calls, row)).map((item) => ({
        ...item,
        uriTemplate: uris.published(row, item.uriTemplate),
      })),
    ),
  );
  const own = (await kindsFor(parts, options.caller)).map((kind) => {
    const { path: name, variable, description, mimeType } = kind;
    return { name, uriTemplate: baseOf(kind) + variable, description, mimeType };
  });
  return [...relayed.flat(), ...own];
}

const resourcesOf = (calls: RowCalls, row: Summary) =>
  calls.listed(row, "list", "resources", isSpecType.Resource);
const templatesOf = (calls: RowCalls, row: Summary) =>
  calls.listed(row, "templates", "resourceTemplates", isSpecType.ResourceTemplate);

/** Calls rows with no receipt, and throws their failures. */
export const quietCalls = (calls: RowCalls): CallRow =>
  (async (key, args) => {
    const answer = await calls.quietly({ key, args: args as JsonObject });
    if (!answer.ok) throw errorOf(answer);
    return answer.result;
  }) as CallRow;

async function listOwn(calls: RowCalls, kind: ResourceKind): Promise<Resource[]> {
  const lister = (await calls.parts.directory.catalog.find(kind.listedBy))?.definition;
  if (!lister?.enabled || !calls.options.caller.mayCallUnasked(lister)) return [];
  const resources: Resource[] = [];
  for (let cursor: string | undefined | null; cursor !== null; ) {
    const { items, next } = await kind.page(quietCalls(calls), cursor);
    for (const item of items) {
      const path = encodeURIComponent(item.name).replaceAll("%2F", "/").replaceAll("%3A", ":");
      resources.push({ ...item, uri: baseOf(kind) + path, mimeType: kind.mimeType });
    }
    cursor = next;
  }
  return resources;
}

/** Finds a resource's URI, or a template's. */
export async function locate(calls: RowCalls, uri: string): Promise<Place> {
  const { parts, options } = calls;
  const kind = parts.resourceKinds.find((each) => uri.startsWith(baseOf(each)));
  if (kind) return { kind, name: percentDecoded(uri.slice(baseOf(kind).length)) };
  const found = await (await urisFor(parts.directory, options.caller)).resolve(
    uri,
    async (row) =>
      (await resourcesOf(calls, row)).some((item) => item.uri === uri) ||
      (await templatesOf(calls, row)).some(({ uriTemplate }) => fitsTemplate(uriTemplate, uri)),
  );
  if (found) return found;
  if (uri.length > LONGEST_URI)
    throw await calls.refusal(
      new GrammarError(
        "too_large",
        `A URI of more than ${LONGEST_URI} characters is not matched against templates.`,
        "Begin it with its server's name, as resources/templates/list does.",
      ),
    );
  throw await calls.refusal(
    new GrammarError(
      "not_found",
      `No resource that you may read has the URI ${quoted(uri)}.`,
      "Take one from resources/list, or ask the owner for a token that reaches its server.",
    ),
  );
}

export async function readResource(calls: RowCalls, uri: string): Promise<ReadResourceResult> {
  const place = await locate(calls, uri);
  if ("kind" in place) {
    let _meta = {};
    const call = (async (key, args) => {
      const answer = await calls.call({ key, args: args as JsonObject });
      _meta = answer._meta;
      return answer.result;
    }) as CallRow;
    const text = await place.kind.read(call, place.name);
    return { contents: [{ uri, mimeType: place.kind.mimeType, text }], _meta };
  }
  const { row, name } = place;
  const { result, _meta } = await calls.call({ key: row.key, args: { action: "read", uri: name } });
  const uris = await urisFor(calls.parts.directory, calls.options.caller);
  const { contents } = objectOr(forSdk(result)) as ReadResourceResult;
  const published = (given = name): string => (given === name ? uri : uris.published(row, String(given)));
  return { contents: contents.map((item) => ({ ...item, uri: published(item.uri) })), _meta };
}

/** Gives the links in a provider's blocks the URIs by which this caller reads them. A client fetches a web address itself. */
export async function withOwnLinks(
  directory: Directory,
  caller: Caller,
  key: string,
  blocks: ContentBlock[],
): Promise<ContentBlock[]> {
  if (!blocks.some(({ type }) => type === "resource_link")) return blocks;
  const provider = (await directory.catalog.find(key))?.definition.provider;
  const uris = await urisFor(directory, caller);
  const row = uris.rows.find((each) => each.provider === provider);
  return blocks.map((block) =>
    row && block.type === "resource_link" && !/^https?:/i.test(block.uri)
      ? { ...block, uri: uris.published(row, block.uri) }
      : block,
  );
}
