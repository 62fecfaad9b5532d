import { once } from "node:events";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Channel, FRAME, splice } from "../../src/kernel/machines/channel.js";
import { nextTurn } from "../../src/util/time.js";

const WINDOW = 256 * 1024;

function pair(frameBytes) {
  const carry = (index) => (frame) => setImmediate(() => expect(ends[index].receive(frame)).toBe(true));
  const ends = [new Channel(carry(1), frameBytes), new Channel(carry(0), frameBytes)];
  return ends;
}

async function readAll(channel) {
  const chunks = [];
  for await (const chunk of channel.read()) chunks.push(chunk);
  return Buffer.concat(chunks);
}

test("whatever is written arrives whole and in order, through a relay with frames of another size", () =>
  fc.assert(
    fc.asyncProperty(
      fc.array(fc.nat(700_000), { maxLength: 5 }),
      fc.integer({ min: 1000, max: 65_536 }),
      async (sizes, frameBytes) => {
        const [[writer, near], [far, reader]] = [pair(65_536), pair(frameBytes)];
        splice(near, far);
        const pieces = sizes.map((size, index) => Buffer.alloc(size, `${index} of ${size}.`));
        void Promise.all(pieces.map((piece) => writer.write(piece))).then(() => writer.close());
        expect((await readAll(reader)).equals(Buffer.concat(pieces))).toBe(true);
      },
    ),
    { seed: 1, numRuns: 30 },
  ));

test("a relay delivers a side's last words, though the other still writes to it", async () => {
  const [[writer, near], [far, reader]] = [pair(65_536), pair(4096)];
  splice(near, far);
  const words = Buffer.alloc(1.5 * WINDOW, "last words");
  await writer.write(words);
  writer.close();
  await once(near.ended, "abort");
  await reader.write(Buffer.from("too late"));
  await nextTurn();
  expect((await readAll(reader)).length).toBe(words.length);
});

test("a writer stops at the window until it is read, and gives up when the channel ends", async () => {
  let sent = 0;
  const channel = new Channel((frame) => (sent += frame.length - 1), 4096);
  const writing = channel.write(Buffer.alloc(4 * WINDOW));
  await nextTurn();
  expect(sent).toBe(WINDOW);
  channel.drop();
  expect(await writing).toBe(false);
});

test("data past the window, and an acknowledgement of nothing, break the rules", () => {
  const channel = new Channel(() => {}, 4096);
  const data = (size) => Buffer.alloc(1 + size, FRAME.data);
  expect([data(WINDOW), data(1), Buffer.of(FRAME.ack)].map((frame) => channel.receive(frame))).toEqual([
    true,
    false,
    false,
  ]);
});
