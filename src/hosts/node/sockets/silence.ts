import type { Duplex } from "node:stream";
import type { WebSocket } from "ws";
import { patienceMs } from "../../../kernel/machines/remote.js";

const BEATS = 3;

/**
 * Ends a WebSocket on whose connection nothing has arrived for so long, as after a sleep or with packets being
 * dropped. It counts beats, so the other side is not blamed for a time in which this process stood still.
 */
export function endWhenSilent(
  socket: WebSocket,
  connection: Duplex,
  seconds: number,
  onBeat?: () => void,
): () => void {
  let silentBeats = 0;
  const heard = (): void => {
    silentBeats = 0;
  };
  const timer = setInterval(
    () => (++silentBeats > BEATS ? socket.terminate() : onBeat?.()),
    patienceMs(seconds),
  );
  const stop = (): void => clearInterval(timer);
  connection.on("data", heard);
  socket.once("close", stop);
  return stop;
}
