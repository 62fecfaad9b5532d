import { text as readText } from "node:stream/consumers";
import { z } from "zod";
import type { Connection } from "../../../client/transport.js";
import { errorOf, type Failure } from "../../../kernel/answer.js";
import { GrammarError, messageOf } from "../../../kernel/errors.js";
import { sha256 } from "../../../kernel/hash.js";
import {
  type Cell,
  MOVE_PATH,
  type MoveSteps,
  type StepAnswer,
  type StepRequest,
} from "../../shared/move.js";
import { ANSWERS, messageIn } from "../../shared/move-shapes.js";
import { PART_CHARACTERS, partsOf } from "../../shared/text-parts.js";
import type { Link, Row, Source } from "./link.js";

export type Ask = <Step extends keyof MoveSteps>(
  step: Step,
  request: StepRequest<Step>,
) => Promise<StepAnswer<Step>>;

const verdict = z.union([
  z.looseObject({ ok: z.literal(true) }),
  z.looseObject({ ok: z.literal(false), error: z.string(), message: z.string(), fix: z.string() }),
]);

/** Takes the steps of a backup or a restore on a Worker. */
export const askWorker =
  ({ url, headers, send }: Pick<Connection, "url" | "headers" | "send">): Ask =>
  async (step, request) => {
    const { status, content } = await send(url + MOVE_PATH + step, {
      method: "POST",
      headers: { ...headers, "content-type": "application/json" },
      body: JSON.stringify(request),
    })
      .then(async (response) => ({ status: response.status, content: await readText(response.body) }))
      .catch((error: unknown) => {
        throw noAnswer(`The server at ${url} cannot be reached: ${messageOf(error)}.`);
      });
    if (!content.startsWith('{"ok":')) throw noAnswer(`${url} answered with status ${status}.`);
    const answer = verdict.safeParse(messageIn(content)).data as { ok: true } | Failure | undefined;
    if (!answer || answer.ok) {
      const read = z.safeParse<z.ZodType<StepAnswer<typeof step>>>(ANSWERS[step], answer);
      if (read.success) return read.data;
      throw unreadable(step);
    }
    if (answer.message.startsWith("There is no route")) {
      throw new GrammarError(
        "bad_request",
        "GRAMMAR_URL names another server that is not a Worker, so this must be run where the database is.",
        "Run it on the server's machine, or give it --database-url, with GRAMMAR_URL unset.",
      );
    }
    const fix = "Set TERMINAL_KEY to the Worker's owner key, and unset GRAMMAR_TOKEN.";
    throw errorOf(answer.error === "unauthorized" ? { ...answer, fix } : answer);
  };

const noAnswer = (message: string): GrammarError =>
  new GrammarError("unavailable", message, "Check GRAMMAR_URL, and run this again.");

const unreadable = (step: keyof MoveSteps): GrammarError =>
  new GrammarError(
    "unavailable",
    `The Worker's answer to the step ${step} cannot be read.`,
    "Run this again. If that fails too, run the version of grammar that is deployed.",
  );

/** One moment of a Worker's database. */
export async function readWorker(ask: Ask, restore?: string): Promise<Source> {
  const { snapshot, format, tables } = await ask("snapshot", { restore });
  async function whole(cell: Cell): Promise<Row[number]> {
    if (cell === null || typeof cell !== "object") return cell;
    let joined = "";
    for (let part = 0; ; part++) {
      const { text, more } = await ask("part", { snapshot, hash: cell.hash, part });
      joined += text;
      if (!more) return joined;
    }
  }
  return {
    format: async () => format,
    tableNames: async () => tables,
    async scan({ name, columns }, visit) {
      let after: number | undefined;
      do {
        const page = await ask("rows", { snapshot, table: { name, columns }, after });
        for (const cells of page.rows) {
          if (cells.length !== columns.length) throw unreadable("rows");
          const row: Row = [];
          for (const cell of cells) row.push(await whole(cell));
          visit(row);
        }
        after = page.next;
      } while (after !== undefined);
    },
    // A Worker that cannot be told lets go by itself.
    close: () => ask("release", { snapshot }).then(ignore, ignore),
  };
}

const ignore = (): void => {};

/** `done` counts the rows of each table that an earlier attempt sent, which are passed over. */
export function writeWorker(ask: Ask, restore: string, done: Record<string, number>): Pick<Link, "insert"> {
  const seen: Record<string, number> = {};
  async function cellOf(value: Row[number]): Promise<Cell> {
    if (typeof value !== "string") return value === null ? null : Number(value);
    if (value.length <= PART_CHARACTERS) return value;
    const [hash, bytes] = [sha256(value), Buffer.byteLength(value)];
    for (const part of partsOf(value)) await ask("add-part", { restore, hash, bytes, ...part });
    return { hash };
  }
  return {
    async insert({ name, columns }, batch) {
      const start = seen[name] ?? 0;
      const at = Math.max(start, done[name] ?? 0);
      seen[name] = start + batch.length;
      const rows: Cell[][] = [];
      for (const row of batch.slice(at - start)) {
        const cells: Cell[] = [];
        for (const value of row) cells.push(await cellOf(value));
        rows.push(cells);
      }
      if (rows.length > 0) await ask("add-rows", { restore, table: { name, columns }, at, rows });
    },
  };
}
