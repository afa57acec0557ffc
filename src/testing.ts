// The `allot/testing` entry point. It needs no particular test runner.
export {
  type SimulatedTask,
  simulate,
  type SimulationOptions,
  type SimulationResult,
} from './simulation/simulate.ts';
