// What a bare name means in a config.
import { dirname, resolve } from 'node:path';
import { builtIns } from './groovy/classes.ts';
import { unsupported } from './groovy/problems.ts';
import { OUTPUT_OF, type Scope } from './groovy/scope.ts';
import { type Closure, type Value, View } from './groovy/values.ts';
import type { Options } from './options.ts';
import type { Setting } from './setting.ts';
import { outputsOf, remedyFor } from './supplied.ts';
import type { Timeline } from './timeline.ts';

export type Lookup = (name: string) => Value | undefined;

/** The names that mean the same in every file. */
export function globalsOf(options: Options, root: Setting, timeline: Timeline): Lookup {
  const env = new Map(Object.entries(options.env));
  const projectDir = dirname(resolve(options.config[0]!));
  const folders = { projectDir, baseDir: projectDir, launchDir: resolve() };
  const fixed = new Map<string, Value>([
    ...env,
    ...builtIns(env, (time) => timeline.running?.sleep(time)),
    ...Object.entries(folders),
    ['workflow', View.of('workflow', { ...folders, profile: options.profiles.join() })],
    [OUTPUT_OF, outputsOf(options.commands)],
    ['secrets', View.of('secrets', {})],
  ]);
  return (name) => {
    if (name === 'task') return timeline.running?.task;
    if (name === 'params') return root.child(name).readAsMap();
    const input = timeline.running?.input(name);
    return input === undefined ? fixed.get(name) : input;
  };
}

/** What all the blocks of one file share. */
export interface FileNames {
  readonly timeline: Timeline;
  readonly globals: Lookup;
  /** Its own, and those of the files that include it. */
  readonly functions: ReadonlyMap<string, Closure>;
}

/** The names of one block of a file: variables, functions, globals, and then the keys around it. */
export class Names implements Scope {
  readonly file: FileNames;
  /** The key under which the block's assignments go. */
  readonly section: Setting;
  readonly variables: Map<string, Setting> = new Map();
  readonly #outer?: Names;

  constructor(file: FileNames, section: Setting, outer?: Names) {
    this.file = file;
    this.section = section;
    this.#outer = outer;
  }

  inner(section: Setting = this.section): Names {
    return new Names(this.file, section, this);
  }

  variable(name: string): Setting | undefined {
    return this.variables.get(name) ?? this.#outer?.variable(name);
  }

  get(name: string): Value | undefined {
    let value = this.variable(name)?.read();
    if (value === undefined) value = this.file.functions.get(name) ?? this.file.globals(name);
    for (let key: Setting | undefined = this.section; key && value === undefined; key = key.parent)
      value = key.children.get(name)?.read();
    return value;
  }

  remedy(keys: readonly string[]): string | undefined {
    const [name] = keys as [string];
    if (this.variable(name)) return undefined;
    const { running } = this.file.timeline;
    const isUnknown = this.get(name) === undefined;
    const isInput = running !== undefined && (isUnknown || running.input(name) !== undefined);
    const remedy = remedyFor(keys, isInput);
    if (isUnknown && remedy?.includes('--input')) running!.lacks(name, remedy);
    return remedy;
  }

  change(name: string): false {
    if (this.variable(name)) throw unsupported(`a change to ${name} from inside a closure`);
    return false;
  }
}
