// The `allot/testing` entry point. It needs no particular test runner.
export type { ClusterEvent } from './simulation/events.ts';
export {
  type SimulatedTask,
  simulate,
  type SimulationOptions,
  type SimulationResult,
} from './simulation/simulate.ts';
