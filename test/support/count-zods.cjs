// Loaded into a process, it says at the end how many copies of zod were loaded. Each copy looks twice
// for the registry that they share.
let [registry, looks] = [undefined, 0];
Object.defineProperty(globalThis, '__zod_globalRegistry', {
  get: () => (looks++, registry),
  set(made) {
    registry = made;
  },
});
process.on('exit', () => process.stderr.write(`copies of zod: ${looks / 2}\n`));
