// The `allot` entry point. Nothing here imports from `node:`, so it also runs in a browser.
export type { Allocation, Unit } from './cluster/allocation.ts';
export type {
  Cluster,
  ClusterUsage,
  Explanation,
  MatchOptions,
  ResourceUsage,
  Wanted,
} from './cluster/cluster.ts';
export type { Strategy } from './cluster/core.ts';
export type { MeterUsage } from './cluster/meters.ts';
export type { Request } from './cluster/requests.ts';

export { type ClusterInput, createCluster } from './formats/cluster.ts';
export type { ClusterDescription, VertexDescription } from './formats/description.ts';
export type { ReadOptions } from './formats/document.ts';
export { readJobspec } from './formats/jobspec/read.ts';
export { writeR } from './formats/r.ts';
export { createTraceFormatter, traceFields, type TraceFormatter } from './formats/trace.ts';

export type { Clock } from './host/clock.ts';
export { createHost } from './host/create.ts';
export type {
  DecisionInput,
  FailureEvent,
  Progress,
  Run,
  RunStatus,
  Summary,
  Taps,
} from './host/events.ts';
export type { AcquireOptions, GroupOptions, Host, RunOptions } from './host/host.ts';
export type { Lease } from './host/lease.ts';
export type { Verdict } from './host/lifecycle.ts';
export type { HostOptions } from './host/options.ts';
export type { Patch } from './host/patch.ts';
export {
  definePlugin,
  type Plugin,
  type PluginContext,
  type PluginDefinition,
  type PluginFactory,
  type PluginFinding,
} from './host/plugin.ts';
export type { Rejection } from './host/rejection.ts';
export type { Executor, TaskResult } from './host/run.ts';
export type { Group } from './host/site.ts';

export { type Config, defineConfig, type SlurmOptions } from './kit/config.ts';
export { createDelivery, type Delivery, type DeliveryOptions } from './kit/delivery/delivery.ts';
export { importPeers } from './kit/peers.ts';
export { matchSelectors, select, selectable, type Selector } from './kit/selectors.ts';
export { type Shortage, SHORTAGES } from './kit/shortages.ts';
export {
  capped,
  labelsOf,
  type Lookup,
  policyTable,
  type PolicyTable,
  tableChanges,
} from './kit/table.ts';

export type { Action, Attempt, Decision, Reason } from './model/attempt.ts';
export type { Count, CountRange } from './model/count.ts';
export { AllotError, type ErrorCode } from './model/errors.ts';
export type { GroupStage, Jobspec, Stage, TaskStage } from './model/jobspec.ts';
export type { Consumption, Meter } from './model/meters.ts';
export { type Cause, CAUSES, type Failure, type Outcome, type Usage } from './model/outcome.ts';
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
export { suggest } from './model/suggest.ts';
export type { Task, TaskInput } from './model/task.ts';
export type { Attributes, Term } from './model/terms.ts';
export { formatDuration, formatSize, GB, MB, parseDuration, parseSize } from './model/units.ts';
