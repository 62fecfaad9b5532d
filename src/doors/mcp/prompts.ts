import {
  type CompleteRequestParams,
  type CompleteResult,
  type ContentBlock,
  type GetPromptResult,
  isSpecType,
  type Prompt,
} from "@modelcontextprotocol/server";
import { GrammarError, quoted } from "../../kernel/errors.js";
import { objectOr } from "../../kernel/json.js";
import type { Summary } from "../../kernel/rows/catalog.js";
import { forSdk, Names, offerRows, type RowCalls } from "./offers.js";
import { locate, withOwnLinks } from "./resources.js";

const namesFor = async ({ parts, options }: RowCalls): Promise<Names> =>
  new Names(await offerRows(parts.directory, options.caller, "prompts"), "_");

const promptsOf = (calls: RowCalls, row: Summary) => calls.listed(row, "list", "prompts", isSpecType.Prompt);

export async function listPrompts(calls: RowCalls): Promise<Prompt[]> {
  const names = await namesFor(calls);
  const lists = await Promise.all(
    names.rows.map(async (row) =>
      (await promptsOf(calls, row)).map((prompt) => ({ ...prompt, name: names.published(row, prompt.name) })),
    ),
  );
  return lists.flat();
}

async function findPrompt(calls: RowCalls, name: string): Promise<{ row: Summary; name: string }> {
  const found = await (await namesFor(calls)).resolve(name, async (row) =>
    (await promptsOf(calls, row)).some((prompt) => prompt.name === name),
  );
  if (found) return found;
  throw await calls.refusal(
    new GrammarError(
      "not_found",
      `No prompt that you may get has the name ${quoted(name)}.`,
      "Take one from prompts/list, or ask the owner for a token that reaches its server.",
    ),
  );
}

export async function getPrompt(
  calls: RowCalls,
  asked: string,
  given: Record<string, string> | undefined,
): Promise<GetPromptResult> {
  const { row, name } = await findPrompt(calls, asked);
  const { result, _meta } = await calls.call({
    key: row.key,
    args: { action: "get", name, arguments: given },
  });
  const { description, messages } = objectOr(forSdk(result)) as GetPromptResult;
  const blocks = messages.map(({ content }) => content);
  const linked = await withOwnLinks(calls.parts.directory, calls.options.caller, row.key, blocks);
  return {
    description,
    messages: messages.map(({ role }, index) => ({ role, content: linked[index] as ContentBlock })),
    _meta,
  };
}

/** Completes an argument of a prompt or of a template. Nobody is asked to approve a keystroke. */
export async function complete(
  calls: RowCalls,
  { ref, argument, context }: CompleteRequestParams,
): Promise<CompleteResult> {
  const isPrompt = ref.type === "ref/prompt";
  const place = await (isPrompt ? findPrompt(calls, ref.name) : locate(calls, ref.uri));
  if (!("row" in place) || !calls.options.caller.mayCallUnasked(place.row))
    return { completion: { values: [] } };
  const args = {
    [isPrompt ? "name" : "uri"]: place.name,
    action: "complete",
    argument: argument.name,
    value: argument.value,
    arguments: context?.arguments,
  };
  const { result, _meta } = await calls.call({ key: place.row.key, args });
  return { ...(objectOr(forSdk(result)) as CompleteResult), _meta };
}
