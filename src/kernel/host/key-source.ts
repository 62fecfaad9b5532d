/** Where one of the server's keys is kept: a file that it can replace, or a setting that it cannot. */
export interface KeySource {
  /** The file's path, if it is one. */
  file?: string;
  /** The key in force, then the one that an unfinished rotation is leaving behind. */
  read(): [current: string, ...previous: string[]];
  /** Puts a new key in force, keeping the old one until `finishRotation`. Throws for a key that is a setting. */
  beginRotation(): void;
  /** Stops using the old key, provided that `current` is still the one in force. */
  finishRotation(current: string): void;
}
