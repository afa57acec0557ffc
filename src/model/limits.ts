/** Limits on input, well above real use. Past one, allot refuses at once. */
export const LIMITS = {
  vertices: 20_000_000,
  types: 1_000,
  hostNames: 1_000_000,
  tasks: 1_000_000,
  depth: 100,
  fileBytes: 500 * 1024 ** 2,
  traceBytes: 2 * 1024 ** 3,
  traceRows: 2_000_000,
  traceRowLength: 1024 ** 2,
} as const;
