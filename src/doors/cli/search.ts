import type { RowResult } from "../../kernel/capability.js";
import type { Context } from "./command.js";
import { indented, shown } from "./text.js";

type Status = RowResult<"DIR_EMBEDDINGS">;
type Commands = Pick<Context, "commandLine">;

/** How to add meaning to search, where one command would. */
export const offerMeaning = (status: Status, { commandLine }: Commands): string[] =>
  status.state === "off" && status.installable
    ? [`To search by meaning too, run \`${commandLine("embeddings", "install")}\`.`]
    : [];

export function describeSearch(status: Status, commands: Commands): string[] {
  if (status.state === "off") return [["Search: by words.", ...offerMeaning(status, commands)].join(" ")];
  const { state, model, embedded, rows, error } = status;
  const how = {
    ready: `by words and meaning, with ${model}`,
    catching_up: `by words, and by meaning as ${model} catches up`,
    failing: `by words whenever ${model} fails, as it last did`,
  }[state];
  return [
    shown(`Search: ${how} (${embedded} of ${rows} rows embedded).`),
    ...indented(error ? [`Last error: ${error}`] : []),
  ];
}
