/** A worker's or child's entry beside `moduleUrl`, with the same extension, so that it runs from source and built. */
export function siblingModule(moduleUrl: string, name: string): URL {
  return new URL(`${name}${moduleUrl.slice(moduleUrl.lastIndexOf('.'))}`, moduleUrl);
}
