import { AllotError, suggest } from 'allot';
import { DIRECTIVES } from './amounts.ts';
import { metered } from './groovy/limits.ts';
import { ConfigError, unsupported } from './groovy/problems.ts';
import { shared, type Value } from './groovy/values.ts';
import { Loader } from './loader.ts';
import { globalsOf } from './names.ts';
import type { Options } from './options.ts';
import { Selections, strayIn } from './selections.ts';
import { Setting } from './setting.ts';
import { Timeline } from './timeline.ts';

/** The files of a config, loaded. */
export class Config {
  readonly timeline: Timeline = new Timeline();
  readonly warnings: readonly string[];
  /** The `process` scope. */
  readonly plain: Setting;
  readonly selections: Selections;

  constructor(options: Options) {
    const { config: files, profiles, params } = options;
    const root = new Setting(this.timeline, 'config');
    for (const [name, value] of Object.entries(params))
      root.child('params').child(name).given = metered(() => shared(valueOf(value)));

    const loader = new Loader(root, profiles.length > 0 ? profiles : ['standard']);
    const globals = globalsOf(options, root, this.timeline);
    metered(() => files.forEach((file) => loader.load(file, this.timeline, globals)));

    const unknown = profiles.find((name) => name !== 'standard' && !loader.defined.has(name));
    if (unknown !== undefined) {
      const sentences = [
        `there is no profile "${unknown}".`,
        suggest(unknown, loader.defined),
        ...loader.warnings,
      ];
      throw new AllotError('invalid-input', sentences.join(' '), { file: files[0] });
    }

    this.plain = root.child('process');
    this.selections = metered(() => new Selections(this.plain));
    this.warnings = [...loader.warnings, ...strayIn(root)];
    metered(() => this.#tryOut());
  }

  /** Finds now the mistakes that would stop every task. */
  #tryOut(): void {
    const whole = this.plain.writes.find(({ holds }) => holds());
    if (whole)
      throw new ConfigError(whole.node, unsupported('a process scope that is assigned whole'));
    for (const name of DIRECTIVES) this.plain.children.get(name)?.read();
  }
}

function valueOf(json: Options['params'][string]): Value {
  if (Array.isArray(json)) return json.map(valueOf);
  if (typeof json !== 'object' || json === null) return json;
  return new Map(Object.entries(json).map(([key, inner]) => [key, valueOf(inner)]));
}
