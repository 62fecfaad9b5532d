import { spawnSync } from "node:child_process";

const TRIAL = ["--unshare-pid", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "true"];

/** Asked of bubblewrap itself, so that a fault in our own probe cannot skip the tests that would show it. */
export const hasSandbox = process.platform === "linux" && spawnSync("bwrap", TRIAL).status === 0;

/** The variables with which a test that is not about the sandbox goes without where there is none. */
export const SANDBOX_ENV = hasSandbox ? {} : { GRAMMAR_NO_SANDBOX: "1" };
