import { readFile } from "node:fs/promises";
import { errorCode } from "../../util/error-code.js";

// The same folder whether this file runs from src/ or from dist/.
const FOLDER = new URL("../../../dist/browser/", import.meta.url);

export const readAsset = (name: string): Promise<string | undefined> =>
  readFile(new URL(name, FOLDER), "utf8").catch((error: unknown) => {
    if (errorCode(error) !== "ENOENT") throw error;
    return undefined;
  });
