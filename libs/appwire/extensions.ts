/**
 * What the bundled hub adds to AppWire. Its methods begin with `drover/`, and its fields sit in a
 * `drover` member of the thread, turn, item or request. That member also announces what the hub can
 * do for that thing: without it, a client takes the plainer way that works on any hub.
 */
export function isExtensionMethod(method: string): boolean {
  return method.startsWith('drover/');
}
