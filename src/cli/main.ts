#!/usr/bin/env node

// A reader that leaves early, as `head` does, neither fails the command nor stops it halfway.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code === "EPIPE" || error.code === "ERR_STREAM_DESTROYED") return;
    process.exitCode = 1;
    if (stream === process.stdout) process.stderr.write(`The output was not written: ${error.message}\n`);
  });
}

// `sudo grammar` changes user and home, which modules remember as they load.
const system = process.getuid?.() === 0 ? await import("../programs/service/system/owner.js") : undefined;
const given = process.argv.slice(2);
const { words, ownerKey } = system?.isSystemCommand() ? await system.actAsOwner(given) : { words: given };
const { run } = await import("./program.js");

const exitCode = await run(
  words,
  {
    env: process.env,
    cwd: ".",
    get stdin() {
      return process.stdin;
    },
    stdout: process.stdout,
    stderr: process.stderr,
  },
  ownerKey,
);
if (exitCode !== 0) process.exitCode = exitCode;
