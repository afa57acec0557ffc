import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const CLI = fileURLToPath(new URL('../dist/lib/bin.js', import.meta.url));

export function median(numbers) {
  return numbers.toSorted((a, b) => a - b)[numbers.length >> 1];
}

/**
 * The microseconds that a call takes: elapsed, or the cpu time of all the process's threads if that
 * is less. Each is at least the time that the call ran for, so only waiting for a core is left out.
 */
export function microsOf(run) {
  const [cpu, start] = [process.cpuUsage(), performance.now()];
  run();
  const elapsed = 1000 * (performance.now() - start);
  const { user, system } = process.cpuUsage(cpu);
  return Math.min(elapsed, user + system);
}

/** The milliseconds of cpu time, in all the process's threads, that some async work takes. */
export async function cpuTime(work) {
  const before = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1000;
}

/** Runs a script in a fresh process, for cold times and clean memory, and reads the JSON it prints. */
export function inFreshProcess(script, ...args) {
  const argv = ['--expose-gc', fileURLToPath(script), ...args.map(String)];
  return JSON.parse(execFileSync(process.execPath, argv, { encoding: 'utf8' }));
}

/** Takes turns between the contenders, so that a slow spell of the machine falls on all alike. */
export function medians(rounds, ...contenders) {
  const results = Array.from({ length: rounds }, () => contenders.map((run) => run()));
  return contenders.map((_, i) =>
    Object.fromEntries(
      Object.keys(results[0][i]).map((key) => [key, median(results.map((round) => round[i][key]))]),
    ),
  );
}

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'allot-bench-'));
  process.on('exit', () => rmSync(folder, { recursive: true }));
  return folder;
}

export const figure = (number) => Number(number.toPrecision(3)).toLocaleString('en');

export const atLeast = (ratio, target) => [
  `${figure(ratio)}×`,
  target ? `${figure(target)}×${ratio >= target ? '' : ' MISSED'}` : '',
];

export const atMost = (ratio, target) => [
  `${figure(ratio)}×`,
  target ? `≤ ${target}×${ratio <= target ? '' : ' MISSED'}` : '',
];

export function printTable(title, header, rows) {
  const widths = header.map((_, i) =>
    Math.max(...[header, ...rows].map((row) => (row[i] ?? '').length)),
  );
  const line = (row) => `| ${widths.map((width, i) => (row[i] ?? '').padEnd(width)).join(' | ')} |`;
  const rule = widths.map((width) => '-'.repeat(width));
  console.log(`\n${title}\n\n${[header, rule, ...rows].map(line).join('\n')}`);
}
