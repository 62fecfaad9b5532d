// The operations by which a machine describes itself and runs processes.
import { z } from "zod";
import { MAX_TIMEOUT_MS } from "../row.js";
import { rowSandbox } from "../syntax/row-sandbox.js";
import { bytes, operation } from "./operation.js";

const label = z
  .string()
  .max(4096)
  .transform((text) => text.toWellFormed().replace(/\p{Cc}/gu, " "));

const machineFacts = z.object({
  version: label,
  platform: label,
  hostname: label,
  allow_exec: z.boolean(),
  workspace: label.nullable(),
  sandbox: z.object({
    state: z.enum(["on", "off", "unavailable"]),
    summary: label,
    fix: label.nullable(),
    hidden: z.array(label).max(200),
    allowed: z.array(label).max(200),
  }),
});

/** What a machine says of itself. It is shown, and spares calls that would be refused, but grants nothing. */
export type MachineFacts = z.output<typeof machineFacts>;

export const DESCRIBE = operation("describe", { request: z.null(), answer: machineFacts });

const variables = z.record(z.string(), z.string());

export const RUN_PROCESS = operation("process.run", {
  request: z.object({
    command: z.union([z.strictObject({ argv: z.array(z.string()) }), z.strictObject({ shell: z.string() })]),
    env: variables.optional(),
    cwd: z.string().optional(),
    isTest: z.boolean().optional(),
    machineTimeoutMs: z.int().min(1).max(MAX_TIMEOUT_MS).optional(),
    sandbox: rowSandbox.optional(),
  }),
  item: z.object({ stream: z.enum(["stdout", "stderr"]), bytes }),
  answer: z.object({ exitCode: z.int() }),
});

const errorOutput = z.string().max(65_536);

/** It lasts as long as the MCP server does. Its first item says that the process has started. */
export const RUN_UPSTREAM = operation("upstream.run", {
  request: z.object({
    argv: z.array(z.string()),
    env: variables,
    cwd: z.string().optional(),
    // The process may write to this folder, so it must not be able to name another part of the data folder.
    ownFolder: z.string().regex(/^\w[\w.-]*$/),
    sandbox: rowSandbox.optional(),
  }),
  input: z.union([z.literal("end"), z.object({ bytes })]),
  item: z.object({ output: bytes.optional(), errorOutput: errorOutput.optional() }),
  answer: z.object({ how: z.string().max(100), errorOutput }),
});
