// `node replay.js FILE` reads a history, groups it by user, and prints the cost of that as JSON.
import { replay } from '../../dist/src/analysis/replay/replay.js';
import { loadTraces } from '../../dist/src/history/traces.js';

const { recorded } = await replay(await loadTraces([process.argv[2]], console.error), {
  by: 'user',
});
const { maxRSS, userCPUTime, systemCPUTime } = process.resourceUsage();
console.log(
  JSON.stringify({
    jobs: recorded.total.tasks,
    seconds: performance.now() / 1000,
    cpuSeconds: (userCPUTime + systemCPUTime) / 1e6,
    bytes: maxRSS * 1024,
  }),
);
