export const absent = (wanted, stored) => {
  const held = new Set(stored);
  return wanted.filter((each) => !held.has(each));
};

export const repeated = (values) =>
  values.toSorted().filter((value, index, sorted) => value === sorted[index - 1]);

export const inState = (receipts, key, state) =>
  receipts.filter((each) => each.key === key && each.state === state);

export const unequal = (stored, receipts) => (stored === receipts ? [] : [{ stored, receipts }]);
