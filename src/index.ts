// The `allot` entry point. Nothing here imports from `node:`, so it also runs in a browser.
export type { Allocation, Unit } from './cluster/allocation.ts';
export type {
  Cluster,
  ClusterDescription,
  ClusterUsage,
  Downtime,
  Explanation,
  MatchOptions,
  NodesDescription,
  NodeState,
  ResourceUsage,
  VertexDescription,
  Wanted,
} from './cluster/api.ts';
export type { MeterUsage } from './cluster/meters.ts';
export type { Request } from './cluster/requests.ts';

export { type ClusterInput, createCluster } from './formats/cluster.ts';
export type { ReadOptions } from './formats/document.ts';
export { readJobspec } from './formats/jobspec/read.ts';
export { writeR } from './formats/r.ts';
export { createTraceFormatter, traceFields, type TraceFormatter } from './formats/trace.ts';

export type { Clock } from './lib/clock.ts';
export { createHost } from './host/host.ts';
export type {
  DecisionInput,
  Deferral,
  FailureEvent,
  Progress,
  Release,
  Reservation,
  Run,
  RunningEvent,
  RunStatus,
  Summary,
  Taps,
} from './plugin/events.ts';
export type {
  AcquireOptions,
  CloseOptions,
  Executor,
  Group,
  GroupOptions,
  Host,
  PolicyOptions,
  RunningAttempt,
  RunOptions,
  Snapshot,
  TaskResult,
  Verdict,
  WaitingAttempt,
} from './host/api.ts';
export type { Lease } from './host/lease.ts';
export type { BackfillOptions, HostOptions } from './host/options.ts';
export type { StandardSchema } from './plugin/options.ts';
export type { Patch } from './plugin/patch.ts';
export {
  definePlugin,
  type Plugin,
  type PluginContext,
  type PluginDefinition,
  type PluginFactory,
  type PluginFinding,
  type PluginInput,
  type PluginList,
} from './plugin/define.ts';
export type { Rejection } from './plugin/rejection.ts';
export type { Store, StoreBackend, Stored } from './plugin/store.ts';

export { type Config, defineConfig } from './load/define-config.ts';
export type { SlurmOptions } from './executors/slurm/options.ts';
export { createDelivery, type Delivery, type DeliveryOptions } from './plugin/delivery/delivery.ts';
export { importPeers } from './plugin/peers.ts';
export { matchSelectors, select, selectable, type Selector } from './plugin/selectors.ts';
export { type Shortage, SHORTAGES } from './plugin/shortages.ts';
export {
  capped,
  labelsOf,
  type Lookup,
  policyTable,
  type PolicyTable,
  tableChanges,
} from './plugin/table.ts';

export { totalOf } from './model/amounts.ts';
export type { Action, Attempt, Decision, Reason } from './model/attempt.ts';
export type { Count, CountRange } from './model/count.ts';
export type { EngineData } from './model/engine-data.ts';
export { AllotError, type ErrorCode } from './model/errors.ts';
export type { GroupStage, Jobspec, Stage, TaskStage } from './model/jobspec.ts';
export {
  busyCpusOf,
  type Measurement,
  measurementOf,
  peakOf,
  runtimeOf,
  slowdownOn,
} from './model/measurements.ts';
export type { Consumption, Meter } from './model/meters.ts';
export { type Cause, CAUSES, type Failure, type Outcome, type Usage } from './model/outcome.ts';
export type { Strategy } from './model/placement.ts';
export type { OpenRecord, TraceRecord } from './model/record.ts';
export {
  type Accelerator,
  formatResources,
  resourceFields,
  type Resources,
  type ResourcesInput,
} from './model/resources.ts';
export { duration, listOf, size, timeLimit } from './model/schema.ts';
export { maskSecrets } from './model/secrets.ts';
export type { Shape } from './model/shape.ts';
export { suggest } from './lib/suggest.ts';
export type { Annotations, Register, Task, TaskData, TaskInput } from './model/task.ts';
export type { Attributes, Term } from './model/terms.ts';
export { formatDuration, formatSize, GB, MB, parseDuration, parseSize } from './model/units.ts';
