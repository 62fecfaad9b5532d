/** The total in cents, after a discount in percent. */
export const total = (cents, percentOff) => cents - percentOff;
