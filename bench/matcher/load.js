// Builds one cluster in a fresh process: from a JGF file, or from the description of so many nodes.
import { readFileSync } from 'node:fs';
import { createCluster } from 'allot';
import { referenceCluster } from './workloads.js';

const [given] = process.argv.slice(2);
const text = Number(given)
  ? JSON.stringify(referenceCluster(Number(given)))
  : readFileSync(given, 'utf8');

globalThis.gc();
const before = process.memoryUsage.rss();
const start = performance.now();
createCluster(text);
const time = performance.now() - start;
const peak = Number(/VmHWM:\s+(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1]) * 1024;
console.log(JSON.stringify({ time, added: peak - before }));
