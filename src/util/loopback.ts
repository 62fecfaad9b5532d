/** Takes a URL's `hostname`, or an address to listen on, where IPv6 has no brackets. */
export const isLoopback = (host: string): boolean =>
  /^(?:localhost|127(?:\.\d{1,3}){1,3}|\[::1\]|::1)$/i.test(host);
