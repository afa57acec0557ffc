/** Where the build leaves V8's bytecode for a part of the command. It suits only the Node that made it. */
export function cacheFileOf(file: string): string {
  return `${file}.${process.version}-${process.platform}-${process.arch}.cache`;
}
