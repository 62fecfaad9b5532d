export const numeral = (count: number): string => count.toLocaleString("en");

export const counted = (count: number, noun: string): string =>
  `${numeral(count)} ${noun}${count === 1 ? "" : "s"}`;
