// The worker thread that parses one document, and ends.
import { parentPort, workerData } from "node:worker_threads";
import { parseDocument } from "../../../features/import/parse.js";

parentPort?.postMessage(await parseDocument(workerData));
