// The executor of `allot serve --executor`.
import { Execution } from '../serve/execution.ts';
import { connect } from '../executors/connect.ts';
import { loadExecutor } from '../load/executors.ts';
import { executorOf, type LoadedPolicy } from './policy.ts';
import { printWarning as warn } from './print.ts';

export interface ExecutionFlags {
  /** True if it names none, and so means the config's. */
  executor?: string | true;
}

/** The attempts' folders go in `folder`. Without the flag there is no executor, whatever the config says. */
export async function connectExecution(
  { executor: flag }: ExecutionFlags,
  policy: LoadedPolicy,
  folder: string,
): Promise<Execution | undefined> {
  if (flag === undefined) return undefined;
  const chosen = executorOf(flag === true ? undefined : flag, policy);
  const executor = await loadExecutor({ ...policy, executor: chosen });
  const connected = await connect(executor, { cluster: policy.cluster, simulated: false, warn });
  return new Execution(connected, folder);
}
