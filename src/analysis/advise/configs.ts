// Advice as a config for Nextflow, and as one for allot.
import { Document, isScalar, type YAMLMap } from 'yaml';
import { defined } from '../../lib/plain.ts';
import { GB, MB, MINUTE } from '../../model/units.ts';
import { patternFor } from '../../plugin/selectors.ts';
import { type Advice, hasAmounts, requestsOf } from './advise.ts';
import { comment } from './comments.ts';
import type { Amounts } from './findings.ts';

const NEXTFLOW_HEAD = `// Written by allot advise. Use it with: nextflow run -c THIS_FILE
// Lower requests need retries, so each block replaces your errorStrategy, maxRetries and maxErrors.
// A list holds the request of each attempt, and its last amount is the cap.
// If that is more than your machines have, set process.resourceLimits.
// Scripts are not seen: take out any process that branches on its size or attempt, or hides a tool's failure.`;

const ALLOT_HEAD = ` Written by allot advise. Use it with: allot run --config THIS_FILE
 Lower requests need retries, so retry and scale replace your own strategy.`;

/** What the `retry` plugin allows by default, for a shortage and for a lost machine. */
const USUAL_RETRIES = { shortage: 3, machine: 5 };

export function nextflowConfig(all: readonly Advice[]): string {
  const body = all.map((advice) => `${nextflowBlock(advice).replace(/^/gm, '    ')}\n`).join('\n');
  return `${NEXTFLOW_HEAD}\n\nprocess {\n${body}}\n`;
}

/** The `withName` block of one process, or comments that say why it has none. */
export function nextflowBlock(advice: Advice): string {
  const { cpus, cpusOnRetry = [], memory, time, retries, evidence } = advice;
  const selector = `withName: '${advice.selector.replace(/['\\]/g, '\\$&')}'`;
  const comments = evidence.map((line) => comment('//', line));
  if (!hasAmounts(advice))
    return [comment('//', `No advice for ${selector}`), ...comments].join('\n');
  const settings = [
    cpus && `cpus = ${byAttempt([cpus, ...cpusOnRetry].map(String))}`,
    memory && `memory = ${byAttempt(memory.map(sizeText))}`,
    time && `time = ${byAttempt(time.map(timeText))}`,
    `errorStrategy = { ${strategyText(advice)} }`,
    `maxRetries = ${retries.most}`,
    'maxErrors = -1',
  ].filter((line) => typeof line === 'string');
  const lines = [...comments, ...settings].map((line) => `    ${line}`);
  return [`${selector} {`, ...lines, '}'].join('\n');
}

function byAttempt(rungs: readonly string[]): string {
  const list = rungs.join(', ').replace(/(?<=\d) /g, '.');
  return rungs.length > 1 ? `{ [${list}][Math.min(task.attempt, ${rungs.length}) - 1] }` : list;
}

function strategyText({ retries, otherwise, ignoredExits }: Advice): string {
  const { always, most, exits } = retries;
  const retry = exits
    ? `task.attempt <= (${exitTest(exits)} ? ${most} : ${always})`
    : `task.attempt <= ${most}`;
  const ending = ignoredExits
    ? `(${exitTest(ignoredExits)} ? 'ignore' : 'finish')`
    : `'${otherwise}'`;
  return `${retry} ? 'retry' : ${ending}`;
}

/** `task.exitStatus in ([104, 247] + (130..145))`. */
function exitTest(exits: readonly number[]): string {
  const runs: number[][] = [];
  for (const exit of exits.toSorted((a, b) => a - b)) {
    if (runs.at(-1)?.at(-1) === exit - 1) runs.at(-1)!.push(exit);
    else runs.push([exit]);
  }
  const isRange = (run: readonly number[]): boolean => run.length > 3;
  const singles = `[${runs.flatMap((run) => (isRange(run) ? [] : run)).join(', ')}]`;
  const ranges = runs.filter(isRange).map((run) => `(${run[0]}..${run.at(-1)})`);
  return `task.exitStatus in (${[singles, ...ranges].join(' + ')})`;
}

export function allotConfig(all: readonly Advice[]): string {
  const document = new Document();
  const blocks = (settingsOf: (advice: Advice) => object): { withName: YAMLMap } => {
    const withName = document.createNode({}) as YAMLMap;
    for (const advice of all) {
      const settings = document.createNode(settingsOf(advice), { flow: true });
      withName.items.push(document.createPair(patternFor(advice.process), settings));
    }
    return { withName };
  };
  const requests = blocks((advice) => amountsText(requestsOf(advice)[0] ?? {}));
  for (const [i, { key }] of requests.withName.items.entries())
    if (isScalar(key))
      key.commentBefore = all[i]!.evidence.map((line) => comment('', line)).join('\n');
  const growth = blocks((advice) => ({ atLeast: requestsOf(advice).slice(1).map(amountsText) }));

  document.commentBefore = ALLOT_HEAD;
  document.contents = document.createNode({
    plugins: [
      { name: 'requests', options: requests },
      { name: 'scale', options: growth },
      { name: 'retry', options: blocks(retryOptions) },
    ],
  });
  return document.toString({ lineWidth: 0 });
}

function retryOptions({ retries: { most, errors }, otherwise }: Advice): object {
  const above = (usual: number): number | undefined => (most > usual ? most : undefined);
  const [shortage, machine] = [above(USUAL_RETRIES.shortage), above(USUAL_RETRIES.machine)];
  const retries = defined({
    error: errors,
    'out-of-memory': shortage,
    timeout: shortage,
    preempted: machine,
    'node-failure': machine,
  });
  return { retries, otherwise };
}

function amountsText({ cpus, memory, time }: Amounts): object {
  return defined({ cpus, memory: memory && sizeText(memory), time: time && timeText(time) });
}

function sizeText(bytes: number): string {
  return bytes % GB === 0 ? `${bytes / GB} GB` : `${Math.ceil(bytes / MB)} MB`;
}

function timeText(time: number): string {
  const minutes = Math.ceil(time / MINUTE);
  return minutes % 60 === 0 ? `${minutes / 60} h` : `${minutes} min`;
}
