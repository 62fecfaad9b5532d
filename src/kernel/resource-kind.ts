import type { RowArguments, RowKey, RowResult } from "./capability.js";

/** Calls a row as the MCP client's caller, and throws its failure. */
export type CallRow = <Key extends RowKey>(key: Key, args: RowArguments<Key>) => Promise<RowResult<Key>>;

/** Things of a feature's that MCP clients read as resources, at `grammar://PATH/NAME`. */
export interface ResourceKind {
  path: string;
  /** What stands for NAME in the template, such as `{slug}`. */
  variable: string;
  description: string;
  mimeType: string;
  /** The rows that `page` and `read` call. A caller that lacks one is not offered what it gives. */
  listedBy: string;
  readBy: string;
  page(
    call: CallRow,
    cursor: string | undefined,
  ): Promise<{ items: { name: string; title?: string }[]; next: string | null }>;
  read(call: CallRow, name: string): Promise<string>;
}
