import { AllotError, suggest } from 'allot';
import { DIRECTIVES } from './amounts.ts';
import { Files } from './files.ts';
import { metered } from './groovy/limits.ts';
import type { Parsed } from './groovy/parse.ts';
import { ConfigError, unsupported } from './groovy/problems.ts';
import { Loader } from './loader.ts';
import { globalsOf } from './names.ts';
import type { Options } from './options.ts';
import { Selections, strayIn } from './selections.ts';
import { Setting } from './setting.ts';
import { type Refusal, refusalsIn } from './strict.ts';
import { valueOf } from './supplied.ts';
import { Timeline } from './timeline.ts';

/** The files of a config, loaded. */
export class Config {
  readonly timeline: Timeline = new Timeline();
  readonly options: Options;
  readonly warnings: readonly string[];
  /** What Nextflow's strict parser would refuse in the files. */
  readonly refusals: readonly Refusal[];
  readonly root: Setting;
  /** The `process` scope. */
  readonly plain: Setting;
  readonly selections: Selections;
  readonly #parsed = new Map<string, Parsed>();

  constructor(options: Options) {
    this.options = options;
    const { config: files, profiles, parser } = options;
    const first = this.#load(parser === 'legacy');
    this.refusals = [...this.#parsed.values()].flatMap(({ statements }) =>
      refusalsIn(statements, this.#profiles),
    );
    // Only the legacy parser can run a config that the strict one refuses.
    const { root, loader } = !parser && this.refusals.length > 0 ? this.#load(true) : first;
    const warnings = [...this.#skipped(), ...loader.warnings];

    const unknown = profiles.find((name) => name !== 'standard' && !loader.defined.has(name));
    if (unknown !== undefined) {
      const sentences = [
        `there is no profile "${unknown}".`,
        suggest(unknown, loader.defined),
        ...warnings,
      ];
      throw new AllotError('invalid-input', sentences.join(' '), { file: files[0] });
    }

    this.root = root;
    this.plain = root.child('process');
    this.selections = metered(() => new Selections(this.plain));
    this.warnings = [...warnings, ...strayIn(root)];
    metered(() => this.#tryOut());
  }

  get #profiles(): readonly string[] {
    return this.options.profiles.length > 0 ? this.options.profiles : ['standard'];
  }

  #load(isLegacy: boolean): { root: Setting; loader: Loader } {
    const { config: files, params } = this.options;
    const root = new Setting(this.timeline, 'config');
    for (const [name, value] of Object.entries(params))
      root.child('params').child(name).given = metered(() => valueOf(value));

    const loader = new Loader(root, new Files(this.#parsed), this.#profiles, isLegacy);
    const globals = globalsOf(this.options, root, this.timeline);
    metered(() => files.forEach((file) => loader.load(file, this.timeline, globals)));
    return { root, loader };
  }

  #skipped(): string[] {
    return [...this.#parsed].flatMap(([file, { skipped }]) =>
      skipped.map(
        ({ line, problem }) =>
          `${file}:${line}: ${problem} allot skips this statement unless a resource needs it. Nextflow may refuse it.`,
      ),
    );
  }

  /** Finds now the mistakes that would stop every task. */
  #tryOut(): void {
    const whole = this.plain.writes.find(({ holds }) => holds());
    if (whole)
      throw new ConfigError(whole.node, unsupported('a process scope that is assigned whole'));
    for (const name of DIRECTIVES) this.plain.children.get(name)?.read();
  }
}
