#!/usr/bin/env node
import { run } from "./program.js";

// A reader that leaves early, as `head` does, neither fails the command nor stops it halfway.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code === "EPIPE" || error.code === "ERR_STREAM_DESTROYED") return;
    process.exitCode = 1;
    if (stream === process.stdout) process.stderr.write(`The output was not written: ${error.message}\n`);
  });
}

const exitCode = await run(process.argv.slice(2), {
  env: process.env,
  cwd: ".",
  get stdin() {
    return process.stdin;
  },
  stdout: process.stdout,
  stderr: process.stderr,
});
if (exitCode !== 0) process.exitCode = exitCode;
