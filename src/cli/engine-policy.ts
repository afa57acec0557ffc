// The flags of a run inside a workflow engine.
import { HISTORY, RECORDS } from '../history/engine-runs.ts';
import { invalid } from '../model/errors.ts';
import { parse, size } from '../model/schema.ts';
import { masked } from '../model/secrets.ts';
import { GB } from '../model/units.ts';
import type { ExecutionFlags } from './execution.ts';
import { type LoadedPolicy, loadFlags, type PolicyFlags } from './policy.ts';

export interface EngineFlags extends PolicyFlags, ExecutionFlags {
  records?: string;
  minMemory?: string;
}

export interface EnginePolicy {
  readonly policy: LoadedPolicy;
  readonly remember: string | false;
  readonly records: string;
  readonly minMemory: number;
}

export async function loadEnginePolicy(flags: EngineFlags): Promise<EnginePolicy> {
  const { records = RECORDS } = flags;
  const minMemory = minMemoryOf(flags);
  const { remember = HISTORY, ...policy } = await loadFlags(flags);
  return { policy, remember, records, minMemory };
}

export function minMemoryOf({ minMemory }: Pick<EngineFlags, 'minMemory'>): number {
  if (minMemory === undefined) return GB;
  if (Number.parseFloat(minMemory) === 0) return 0;
  return parse(size, minMemory, (problem) => invalid(`--min-memory: ${problem}`));
}

/** Those that bear on a size. */
// prettier-ignore
const POLICY_FLAGS = [
  'plugin', 'config', 'cluster', 'history', 'store', 'minMemory', 'nextflowConfig', 'profile', 'param',
  'paramsFile', 'input', 'nextflowEnv', 'commandOutput', 'nextflowParser',
] as const satisfies (keyof EngineFlags)[];

/** The flags that make a policy, to be kept. A value with a secret in it is left out. */
export function policyFlagsIn(flags: EngineFlags): Record<string, string | string[]> {
  const isOpen = (value: string): boolean => masked(value) === value;
  const entries = POLICY_FLAGS.flatMap((name): [string, string | string[]][] => {
    const value = flags[name];
    if (Array.isArray(value)) return [[name, value.filter(isOpen)]];
    return value !== undefined && isOpen(value) ? [[name, value]] : [];
  });
  return Object.fromEntries(entries);
}
