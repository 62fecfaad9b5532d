// Adds limits to a WebAssembly module's own code, so that nothing compiled into it can evade them.
// The result exports four more globals. It traps when `fuel` is below 0, or `pages` is above `max_pages`.

const SECTION = { global: 6, export: 7, code: 10 };
const [I32, I64, EMPTY] = [0x7f, 0x7e, 0x40];
const [LOOP, MEMORY_SIZE, MEMORY_GROW, PREFIX] = [0x03, 0x3f, 0x40, 0xfc];
const [MEMORY_COPY, MEMORY_FILL] = [10, 11];

class Reader {
  at = 0;

  constructor(bytes) {
    this.bytes = bytes;
  }

  get isDone() {
    return this.at >= this.bytes.length;
  }

  byte() {
    return this.bytes[this.at++];
  }

  number() {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = this.byte();
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  }

  take(length = this.bytes.length - this.at) {
    this.at += length;
    return this.bytes.subarray(this.at - length, this.at);
  }
}

const encoded = (value) => (value < 128 ? [value] : [(value & 127) | 128, ...encoded(value >>> 7)]);
const joined = (parts) => Buffer.concat(parts.map((part) => Uint8Array.from(part)));
const sized = (bytes) => joined([encoded(bytes.length), bytes]);
const within = (value, low, high) => value >= low && value <= high;

/** How many numbers follow an opcode. An unknown one stops the build, since it could do work that is not counted. */
function operandsOf(opcode) {
  if ([0x00, 0x01, 0x05, 0x0b, 0x0f, 0x1a, 0x1b].includes(opcode) || within(opcode, 0x45, 0xc4)) return 0;
  if ([0x02, 0x03, 0x04, 0x0c, 0x0d, 0x10].includes(opcode)) return 1;
  if (within(opcode, 0x20, 0x24) || within(opcode, 0x3f, 0x42)) return 1;
  if (opcode === 0x11 || within(opcode, 0x28, 0x3e)) return 2;
  throw new Error(`The opcode 0x${opcode.toString(16)} cannot be metered.`);
}

/** Reads one instruction, and gives its opcode, or "bulk" for one whose work depends on a length. */
function readInstruction(reader) {
  const opcode = reader.byte();
  if (opcode === 0x43 || opcode === 0x44) reader.take(opcode === 0x43 ? 4 : 8);
  else if (opcode === 0x0e) for (let labels = reader.number(); labels >= 0; labels--) reader.number();
  else if (opcode === PREFIX) {
    const kind = reader.number();
    if (kind < 8) return opcode;
    if (kind !== MEMORY_COPY && kind !== MEMORY_FILL) throw new Error(`0xfc ${kind} cannot be metered.`);
    reader.take(kind === MEMORY_COPY ? 2 : 1);
    return "bulk";
  } else for (let count = operandsOf(opcode); count > 0; count--) reader.number();
  return opcode;
}

/** The code to add, given the index of the first new global. */
function meteringCode(first) {
  const [fuel, pages, maxPages, operand] = [0, 1, 2, 3].map((offset) => ({
    get: [0x23, first + offset],
    set: [0x24, first + offset],
  }));
  const [add, subtract, isAbove, shiftRight, widen] = [0x6a, 0x6b, 0x4b, 0x76, 0xad];
  const [subtract64, isBelow64, drop] = [0x7d, 0x53, 0x1a];
  const [int32, int64, when] = [(n) => [0x41, n], (n) => [0x42, n], (...code) => [0x04, EMPTY, code, 0x0b]];
  const code = (...parts) => parts.flat(Number.POSITIVE_INFINITY);
  const trap = 0x00;
  const spend = (...cost) =>
    code(fuel.get, cost, subtract64, fuel.set, fuel.get, int64(0), isBelow64, when(trap));
  const realPages = [MEMORY_SIZE, 0];
  return {
    step: spend(int64(1)),
    // A step for every 32 bytes.
    bulk: code(operand.set, spend(operand.get, int32(5), shiftRight, widen), operand.get),
    // A memory cannot shrink. `pages` stands for its size, so that one that is used again acts as a new one.
    size: pages.get,
    grow: code(
      [operand.set, pages.get],
      [pages.get, operand.get, add, pages.set],
      [pages.get, maxPages.get, isAbove, when(trap)],
      [pages.get, realPages, isAbove, when(pages.get, realPages, subtract, MEMORY_GROW, 0, drop)],
    ),
  };
}

/** All unbounded work passes through the start of a function or of a loop, or is a bulk instruction. */
function meterFunction(body, added) {
  const reader = new Reader(body);
  for (let locals = reader.number() * 2; locals > 0; locals--) reader.number();
  const parts = [];
  let copied = 0;
  const replace = (start, end, code) => {
    parts.push(body.subarray(copied, start), code);
    copied = end;
  };
  replace(reader.at, reader.at, added.step);
  while (!reader.isDone) {
    const start = reader.at;
    const kind = readInstruction(reader);
    if (kind === LOOP) replace(reader.at, reader.at, added.step);
    else if (kind === "bulk") replace(start, start, added.bulk);
    else if (kind === MEMORY_SIZE) replace(start, reader.at, added.size);
    else if (kind === MEMORY_GROW) replace(start, reader.at, added.grow);
  }
  return sized(joined([...parts, body.subarray(copied)]));
}

const GLOBALS = { fuel: I64, pages: I32, max_pages: I32, operand: I32 };

/** The module must import no globals. */
export function meterWasm(module) {
  const reader = new Reader(module);
  const parts = [reader.take(8)];
  let firstGlobal;
  while (!reader.isDone) {
    const id = reader.byte();
    let content = reader.take(reader.number());
    const section = new Reader(content);
    const count = section.number();
    const append = (items) => joined([encoded(count + items.length), section.take(), ...items]);
    if (id === SECTION.global) {
      firstGlobal = count;
      content = append(Object.values(GLOBALS).map((type) => [type, 1, type === I64 ? 0x42 : 0x41, 0, 0x0b]));
    } else if (id === SECTION.export) {
      const names = Object.keys(GLOBALS).map((name) => sized(Buffer.from(name)));
      content = append(names.map((name, index) => [...name, 3, firstGlobal + index]));
    } else if (id === SECTION.code) {
      const added = meteringCode(firstGlobal);
      const bodies = Array.from({ length: count }, () =>
        meterFunction(section.take(section.number()), added),
      );
      content = joined([encoded(count), ...bodies]);
    }
    parts.push([id], sized(content));
  }
  return joined(parts);
}
