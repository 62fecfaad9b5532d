#!/usr/bin/env node
import { readFileSync } from "node:fs";
import { CommanderError } from "commander";
import { parseStored } from "../kernel/json.js";
import { Output, surviveClosedPipes } from "../doors/cli/output.js";
import { addCommands, bareProgram, type Outline, throwUsageErrors } from "./program.js";

surviveClosedPipes();
const words = process.argv.slice(2);
const program = bareProgram();
if (/^(?:--help|-h|--version|-V)$/.test(words.join(" "))) {
  const outline = parseStored<Outline>(readFileSync(new URL("outline.json", import.meta.url), "utf8"));
  for (const [term, description] of outline) program.command(term).description(description);
} else {
  await addCommands(program, words[0]);
}
throwUsageErrors(program, "grammar");
try {
  await program.parseAsync();
} catch (error) {
  // Commander ends --help and --version by throwing.
  if (!(error instanceof CommanderError)) new Output(program.opts().json === true).fail(error);
}
