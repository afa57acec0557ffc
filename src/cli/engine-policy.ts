// The flags of a run inside a workflow engine.
import { RECORDS } from '../history/engine-runs.ts';
import { invalid } from '../model/errors.ts';
import { parse, size } from '../model/schema.ts';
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
  const { records = RECORDS, minMemory: given = GB } = flags;
  const minMemory =
    Number.parseFloat(String(given)) === 0
      ? 0
      : parse(size, given, (problem) => invalid(`--min-memory: ${problem}`));
  const { remember = '.allot/history', ...policy } = await loadFlags(flags);
  return { policy, remember, records, minMemory };
}
