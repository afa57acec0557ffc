// The `allot/node` entry point: what needs processes or files.
export { conformanceCases } from './conformance/cases.ts';
export type { ConformanceOptions } from './conformance/options.ts';
export { type LoadedConfig, loadConfig } from './load/config.ts';
export { loadJobspec } from './load/jobspec.ts';
export { checkSubsystems, type SoftwareCheck } from './load/subsystems.ts';
export {
  type AttemptContext,
  type Backend,
  defineExecutor,
  type ExecutorContext,
  type Feature,
  type ExecutorDefinition,
  type NamedExecutor,
} from './executors/define.ts';
export { discoverMachine } from './executors/local/discover.ts';
export { type CommandOptions, runCommand } from './executors/local/run-command.ts';
export { privateMode } from './executors/private-files.ts';
export { openStore } from './store/open.ts';
export type { TaskStatus } from './history/journal/entries.ts';
export type { WorkflowResult, WorkflowTask } from './workflow/result.ts';
export { runWorkflow } from './workflow/run.ts';
export type { WorkflowOptions } from './workflow/setup.ts';
