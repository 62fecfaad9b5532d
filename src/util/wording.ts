export const numeral = (count: number): string => count.toLocaleString("en");

export const counted = (count: number, noun: string): string =>
  `${numeral(count)} ${noun}${count === 1 ? "" : "s"}`;

export const BYTES_IN = { B: 1, KB: 2 ** 10, MB: 2 ** 20, GB: 2 ** 30, TB: 2 ** 40 };

export function sizeText(bytes: number): string {
  const [unit, size] = Object.entries(BYTES_IN).findLast(([, size]) => size <= bytes) ?? ["B", 1];
  return `${numeral(Math.round((bytes / size) * 10) / 10)} ${unit}`;
}
