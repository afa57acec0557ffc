// The flags that make the `nextflow` plugin, and its options.
import { readDocument } from '../formats/document.ts';
import { readText } from '../load/files.ts';
import { loadPlugins } from '../load/plugins.ts';
import { invalid } from '../model/errors.ts';
import { isMap } from '../model/schema.ts';
import type { Plugin } from '../plugin/define.ts';

export interface NextflowFlags {
  nextflowConfig?: string[];
  profile?: string[];
  param?: string[];
  paramsFile?: string;
  input?: string[];
  nextflowEnv?: string[];
  commandOutput?: string[];
  nextflowParser?: string;
  vs?: string[];
}

type Values = Record<string, unknown>;

const DEPENDENTS = {
  profile: '--profile',
  param: '--param',
  paramsFile: '--params-file',
  input: '--input',
  nextflowEnv: '--nextflow-env',
  commandOutput: '--command-output',
  nextflowParser: '--nextflow-parser',
} as const;

/** Whether a `--vs` names a Nextflow config. It gets what the flags supply, but not their profiles. */
export function isNextflowConfig(rival: string): boolean {
  return /^[^=]*\.config$/.test(rival);
}

export async function nextflowOf(flags: NextflowFlags): Promise<Plugin[]> {
  if (!flags.nextflowConfig) {
    const unused = flags.vs?.some(isNextflowConfig) ? { profile: flags.profile } : flags;
    const [, stray] =
      Object.entries(DEPENDENTS).find(([key]) => unused[key as keyof typeof unused]) ?? [];
    if (stray) throw invalid(`${stray} is for a Nextflow config. Give --nextflow-config.`);
    return [];
  }
  const pairs = (key: 'param' | 'input' | 'nextflowEnv' | 'commandOutput'): [string, string][] =>
    (flags[key] ?? []).map((text) => pairOf(DEPENDENTS[key], text));
  const options = {
    config: flags.nextflowConfig,
    profiles: flags.profile,
    params: pairs('param').reduce(
      (params, [name, text]) => withValue(params, camelCase(name).split('.'), scalarOf(text)),
      paramsIn(flags.paramsFile),
    ),
    inputs: pairs('input').reduce<Values>(
      (inputs, [name, text]) => withValue(inputs, name.split('.'), inputOf(text)),
      {},
    ),
    env: Object.fromEntries(pairs('nextflowEnv')),
    commands: Object.fromEntries(pairs('commandOutput')),
    parser: flags.nextflowParser,
  };
  return loadPlugins('nextflow', options, process.cwd());
}

function pairOf(flag: string, text: string): [string, string] {
  const [, name, value] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (name === undefined) throw invalid(`${flag} ${text}: write it as NAME=VALUE.`);
  return [name.trim(), value!];
}

function paramsIn(file?: string): Values {
  if (file === undefined) return {};
  const { value } = readDocument(readText(file), { file });
  if (!isMap(value)) throw invalid('this must be a map of params, in YAML or JSON.', { file });
  return Object.fromEntries(Object.entries(value).map(([name, one]) => [camelCase(name), one]));
}

/** Nextflow reads `--max-cpus` as `params.maxCpus`. */
function camelCase(name: string): string {
  return name.replace(/^-+/, '').replace(/-(.)/g, (_, letter: string) => letter.toUpperCase());
}

function scalarOf(text: string): string | number | boolean {
  if (/^(true|false)$/i.test(text)) return text.toLowerCase() === 'true';
  return /^-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?$/i.test(text) ? Number(text) : text;
}

function inputOf(text: string): unknown {
  const [, items] = /^\[(.*)\]$/s.exec(text) ?? [];
  if (items === undefined) return scalarOf(text);
  return items.trim() ? items.split(',').map((item) => scalarOf(item.trim())) : [];
}

function withValue(values: Values, [key, ...rest]: string[], value: unknown): Values {
  const inner = values[key!];
  return {
    ...values,
    [key!]: rest.length > 0 ? withValue(isMap(inner) ? inner : {}, rest, value) : value,
  };
}
