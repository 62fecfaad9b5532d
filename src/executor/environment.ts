const POSIX = ["PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR"];
const WINDOWS = ["PATH", "PATHEXT", "SYSTEMROOT", "COMSPEC", "TEMP", "TMP", "USERPROFILE", "APPDATA"];

/** The few variables of the server's that a child process is given. */
export function scrubbedEnvironment(): NodeJS.ProcessEnv {
  const names = process.platform === "win32" ? WINDOWS : POSIX;
  return Object.fromEntries(
    names.filter((name) => name in process.env).map((name) => [name, process.env[name]]),
  );
}
