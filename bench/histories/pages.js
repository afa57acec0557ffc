// `node pages.js FILE [FOLDER]` reads a history, writes each user's page if given a folder, and prints the cost as JSON.
import { saveUserPages } from '../../dist/src/cli/save-user-pages.js';
import { loadTraces } from '../../dist/src/history/traces.js';

const [file, folder] = process.argv.slice(2);
const trace = await loadTraces([file], console.error);
if (folder) saveUserPages(trace, folder);
const { userCPUTime, systemCPUTime } = process.resourceUsage();
console.log(
  JSON.stringify({
    seconds: performance.now() / 1000,
    cpuSeconds: (userCPUTime + systemCPUTime) / 1e6,
  }),
);
