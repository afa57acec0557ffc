// The few classes of Java and Nextflow that a config can name. None of them changes anything outside.
import { cast } from './casts.ts';
import { callOnPath, pathFrom } from './file-paths.ts';
import { LONGEST } from './quantity.ts';
import { asNumber, asText, Closure, type Value, View } from './values.ts';

const MATH = [
  'abs',
  'ceil',
  'floor',
  'round',
  'min',
  'max',
  'pow',
  'sqrt',
  'cbrt',
  'exp',
  'log',
  'log10',
] as const;

const math = MATH.map((name) => {
  const compute: (...numbers: number[]) => number = Math[name];
  const call = (...args: Value[]): number =>
    compute(...Array.from({ length: compute.length }, (_, i) => asNumber(args[i])));
  return [name, new Closure(call)] as const;
});

/** What prints is of no consequence to resources. */
const SILENT = new Closure(() => null);
const stream = View.of('a stream', { print: SILENT, println: SILENT });

const casting = (to: string): Closure => new Closure((value = null) => cast(value, to));

export function exceptionView(message: string): View {
  return View.of('an exception', { message, getMessage: new Closure(() => message) });
}

/** The names that every config has. `env` is all of the environment that it can see. */
export function builtIns(
  env: ReadonlyMap<string, string>,
  sleep: (time: number) => void,
): Map<string, Value> {
  const environment = new View(
    'the environment',
    (name) => env.get(name),
    () => [...env.keys()],
  );
  const getenv = new Closure((name) =>
    name === undefined ? environment : (env.get(asText(name)) ?? null),
  );
  const pause = new Closure((time) => (sleep(asNumber(time)), null));
  const path = new Closure(pathFrom);
  const classes: Record<string, Record<string, Value>> = {
    Math: { ...Object.fromEntries(math), PI: Math.PI, E: Math.E },
    Integer: { MAX_VALUE: 2 ** 31 - 1, parseInt: casting('int'), valueOf: casting('int') },
    Long: { MAX_VALUE: LONGEST, parseLong: casting('long'), valueOf: casting('long') },
    MemoryUnit: { of: casting('MemoryUnit') },
    Duration: { of: casting('Duration') },
    System: { getenv, env: environment, out: stream, err: stream },
    Path: { of: path },
    Paths: { get: path },
    Files: { exists: new Closure((file) => callOnPath(asText(file), 'exists')!) },
    Thread: { sleep: pause },
    log: { debug: SILENT, info: SILENT, warn: SILENT, error: SILENT },
  };
  const views = Object.fromEntries(
    Object.entries(classes).map(([name, members]) => [name, View.of(name, members)]),
  );
  const util = View.of('nextflow.util', {
    MemoryUnit: views.MemoryUnit!,
    Duration: views.Duration!,
  });
  const { Path, Paths, Files } = views;
  const file = View.of('java.nio.file', { Path: Path!, Paths: Paths!, Files: Files! });
  const lang = View.of('java.lang', views);
  return new Map(
    Object.entries({
      ...views,
      nextflow: View.of('nextflow', { util }),
      java: View.of('java', { lang, nio: View.of('java.nio', { file }) }),
      file: new Closure((name = null) => pathFrom(name)),
      env: getenv,
      sleep: pause,
      print: SILENT,
      println: SILENT,
    }),
  );
}
