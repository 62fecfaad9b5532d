#!/usr/bin/env node
import { readFileSync } from "node:fs";
import { type Command, CommanderError } from "commander";
import { Output, surviveClosedPipes } from "../doors/cli/output.js";
import { bareProgram, type Outline, throwUsageErrors } from "../doors/cli/program.js";
import { VERSION } from "../hosts/node/version.js";
import { parseStored } from "../kernel/json.js";
import { loadProgram } from "./program.js";

surviveClosedPipes();
const words = process.argv.slice(2);
const program = /^(?:--help|-h|--version|-V)$/.test(words.join(" "))
  ? outlinedProgram()
  : await loadProgram(words[0]);
throwUsageErrors(program, "grammar");
try {
  await program.parseAsync();
} catch (error) {
  // Commander ends --help and --version by throwing.
  if (!(error instanceof CommanderError)) new Output(program.opts().json === true).fail(error);
}

function outlinedProgram(): Command {
  const program = bareProgram(VERSION);
  const outline = parseStored<Outline>(readFileSync(new URL("outline.json", import.meta.url), "utf8"));
  for (const [term, description] of outline) program.command(term).description(description);
  return program;
}
