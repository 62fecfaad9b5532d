import { ProtocolError } from "@modelcontextprotocol/server";
import type { Answer, Call, Failure } from "../../kernel/answer.js";
import type { Caller } from "../../kernel/caller.js";
import type { CallOptions } from "../../kernel/context.js";
import { isJsonObject, type Json, objectOr } from "../../kernel/json.js";
import type { Summary } from "../../kernel/rows/catalog.js";
import type { Directory } from "../../kernel/rows/directory.js";
import type { Offer } from "../../kernel/syntax/mcp-offers.js";
import type { McpDoorParts } from "./door.js";
import { INTERNAL_ERROR, INVALID_PARAMS, messageWithFix } from "./json-rpc.js";

/** A server that is slower than this is left out of a list, so that it cannot hold up the others. */
const LIST_MS = 15_000;

/** The rows by which a caller reaches upstream servers' resources, prompts or instructions. */
export async function offerRows(directory: Directory, caller: Caller, offer: Offer): Promise<Summary[]> {
  return (await directory.catalog.all()).filter(
    (row) => row.offer === offer && row.enabled && caller.mayCall(row),
  );
}

/** The name of a row's server in front of a URI or a prompt's name. It is a valid start of a URI's scheme. */
const labelOf = ({ key }: Summary): string =>
  key
    .replace(/_MCP_(?:RESOURCES|PROMPTS)$/, "")
    .toLowerCase()
    .replaceAll("_", "-");

/** How one caller's URIs, or prompts' names, say whose they are. With only one server they stay as that gave them. */
export class Names {
  constructor(
    readonly rows: Summary[],
    private readonly separator: string,
  ) {}

  published(row: Summary, name: string): string {
    const isPlain = this.rows.length === 1 && !this.labelled(name) && !name.startsWith("grammar:");
    return isPlain ? name : labelOf(row) + this.separator + name;
  }

  /** A name with no label, as an upstream's own text has it, belongs to the one server that `has` it. */
  async resolve(
    name: string,
    has: (row: Summary) => Promise<boolean>,
  ): Promise<{ row: Summary; name: string } | undefined> {
    const labelled = this.labelled(name);
    if (labelled) return labelled;
    const claims = this.rows.length === 1 ? [true] : await Promise.all(this.rows.map(has));
    const owners = this.rows.filter((_, index) => claims[index]);
    if (owners.length <= 1) return owners[0] && { row: owners[0], name };
    const choices = owners.map((row) => this.published(row, name)).join(", ");
    throw new ProtocolError(INVALID_PARAMS, `Several servers have that name. Ask for one of: ${choices}.`);
  }

  private labelled(name: string): { row: Summary; name: string } | undefined {
    const row = this.rows.find((each) => name.startsWith(labelOf(each) + this.separator));
    return row && { row, name: name.slice(labelOf(row).length + this.separator.length) };
  }
}

/** Calls rows for one client's requests, and turns their failures into the protocol's errors. */
export class RowCalls {
  constructor(
    readonly parts: McpDoorParts,
    readonly options: CallOptions,
  ) {}

  async call(call: Call): Promise<{ result: Json; _meta: { receipt?: string } }> {
    const calling = this.parts.dispatcher.dispatch(call, this.options);
    const answer = await (this.options.keepInFlight?.(calling) ?? calling);
    if (!answer.ok) throw protocolErrorOf(answer);
    return { result: answer.result, _meta: { receipt: answer.receipt } };
  }

  /** Clients ask for lists by themselves, so as with tools that leaves no receipt, spends no use and is never held. */
  quietly(call: Call): Promise<Answer> {
    const { caller } = this.options;
    const options = { ...this.options, plainRead: true, readOnly: true, lender: caller, timeoutMs: LIST_MS };
    return this.parts.dispatcher.dispatch(call, options);
  }

  /** The well-formed items of one server's list. A server that fails has none, and `grammar status` says why. */
  async listed<Item>(
    { key }: Summary,
    action: string,
    field: string,
    isValid: (item: unknown) => item is Item,
  ): Promise<Item[]> {
    const answer = await this.quietly({ key, args: { action } });
    const items = answer.ok ? objectOr(answer.result)[field] : [];
    return (Array.isArray(items) ? (items.map(forSdk) as unknown[]) : []).filter(isValid);
  }

  /** Records a request for something that no row of the caller's has. */
  async refusal(error: unknown): Promise<ProtocolError> {
    const { options, parts } = this;
    return protocolErrorOf(await parts.dispatcher.refuse(options.caller, undefined, error, options));
  }
}

const CALLERS_FAULTS = ["bad_arguments", "bad_request", "not_found", "scope_mismatch", "forbidden"];

/** An upstream's own code is kept, since a client tells a missing resource by it. */
export function protocolErrorOf(failure: Failure): ProtocolError {
  const body = objectOr(failure.body);
  const given = body.code ?? objectOr(body.error).code;
  const isCallers = CALLERS_FAULTS.includes(failure.error) || given === INVALID_PARAMS;
  const code = given === -32_002 ? given : isCallers ? INVALID_PARAMS : INTERNAL_ERROR;
  return new ProtocolError(code, messageWithFix(failure), forSdk(failure));
}

/** The SDK cannot write a long integer, and clients refuse a null in place of an optional field. */
export function forSdk(value: Json): Json {
  if (Array.isArray(value)) return value.map(forSdk);
  if (!isJsonObject(value)) return typeof value === "bigint" ? String(value) : value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([name, item]) =>
      item === null || item === undefined ? [] : [[name, forSdk(item)]],
    ),
  );
}
