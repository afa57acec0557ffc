// Advice as a config for Nextflow, as one for allot, and as the policy that the first describes.
import { Document, isScalar, type YAMLMap } from 'yaml';
import { NO_EXIT } from '../../formats/trace-reader/columns.ts';
import type { Plugin } from '../../plugin/define.ts';
import { patternFor } from '../../plugin/selectors.ts';
import { defined } from '../../lib/plain.ts';
import { GB, MB, MINUTE } from '../../model/units.ts';
import { type Advice, retriesOf, SHORTAGE_EXITS } from './advise.ts';

const NEXTFLOW_HEAD = `// Written by allot advise. Use it with: nextflow run -c THIS_FILE
// Lower requests need retries, so each block replaces your errorStrategy and maxRetries.
// A list holds the request of each attempt, and its last amount is the cap.
// If that is more than your machines have, set process.resourceLimits.`;

const ALLOT_HEAD = ` Written by allot advise. Use it with: allot run --config THIS_FILE
 Lower requests need retries, so retry and scale replace your own strategy.`;

export function nextflowConfig(all: readonly Advice[]): string {
  const exits = [...SHORTAGE_EXITS, NO_EXIT].join(', ');
  const byAttempt = (rungs: readonly string[]): string =>
    `{ [${rungs.join(', ').replace(/(?<=\d) /g, '.')}][Math.min(task.attempt, ${rungs.length}) - 1] }`;

  const blocks = all.map((advice) => {
    const { process, cpus, memory, time, otherwise, evidence } = advice;
    const selector = `withName: '${patternFor(process).replace(/['\\]/g, '\\$&')}'`;
    const comments = evidence.map((line) => `// ${line}`);
    if (!hasAmounts(advice)) return [`// No advice for ${selector}`, ...comments];
    const settings = [
      cpus && `cpus = ${cpus}`,
      memory && `memory = ${byAttempt(memory.map(sizeText))}`,
      time && `time = ${byAttempt(time.map(timeText))}`,
      `errorStrategy = { task.attempt <= ${retriesOf(advice)} && task.exitStatus in [${exits}] ? 'retry' : '${otherwise}' }`,
      `maxRetries = ${retriesOf(advice)}`,
    ].filter((line) => typeof line === 'string');
    return [`${selector} {`, ...[...comments, ...settings].map((line) => `    ${line}`), '}'];
  });
  const body = blocks.map((lines) => lines.map((line) => `    ${line}\n`).join('')).join('\n');
  return `${NEXTFLOW_HEAD}\n\nprocess {\n${body}}\n`;
}

export function allotConfig(all: readonly Advice[]): string {
  const document = new Document();
  const blocks = (advised: readonly Advice[], settingsOf: (advice: Advice) => object): YAMLMap => {
    const map = document.createNode({}) as YAMLMap;
    for (const advice of advised) {
      const settings = document.createNode(settingsOf(advice), { flow: true });
      map.items.push(document.createPair(patternFor(advice.process), settings));
    }
    return map;
  };
  const requests = blocks(all, ({ cpus, memory, time }) => ({
    cpus,
    memory: memory && sizeText(memory[0]!),
    time: time && timeText(time[0]!),
  }));
  for (const [i, { key }] of requests.items.entries())
    if (isScalar(key)) key.commentBefore = all[i]!.evidence.map((line) => ` ${line}`).join('\n');
  const growth = blocks(all.filter(hasAmounts), ({ memory, time }) => ({
    memory: memory && { list: memory.slice(1).map(sizeText) },
    time: time && { list: time.slice(1).map(timeText) },
  }));
  const ignored = blocks(
    all.filter(({ otherwise }) => otherwise === 'ignore'),
    ({ otherwise }) => ({ otherwise }),
  );

  document.commentBefore = ALLOT_HEAD;
  document.contents = document.createNode({
    plugins: [
      { name: 'requests', options: { withName: requests } },
      {
        name: 'scale',
        options: {
          memory: false,
          time: false,
          disk: false,
          acceleratorMemory: false,
          withName: growth,
        },
      },
      ignored.items.length > 0 ? { name: 'retry', options: { withName: ignored } } : 'retry',
    ],
  });
  return document.toString({ lineWidth: 0 });
}

/** Does what the Nextflow config would, so that its saving can be replayed. */
export function pluginOf(all: readonly Advice[]): Plugin {
  const byProcess = new Map(all.map((advice) => [advice.process, advice]));
  return {
    name: 'advice',
    setup: () => ({
      beforeSubmit({ task, number }) {
        const { cpus, memory, time } = byProcess.get(task.name)!;
        const rung = (rungs?: readonly number[]): number | undefined =>
          rungs?.[Math.min(number, rungs.length) - 1];
        return { resources: defined({ cpus, memory: rung(memory), time: rung(time) }) };
      },
      onFailure: ({ attempt }) =>
        attempt.number <= retriesOf(byProcess.get(attempt.task.name)!)
          ? { action: 'retry' }
          : undefined,
    }),
  };
}

function hasAmounts({ cpus, memory, time }: Advice): boolean {
  return Boolean(cpus ?? memory ?? time);
}

function sizeText(bytes: number): string {
  return bytes % GB === 0 ? `${bytes / GB} GB` : `${Math.ceil(bytes / MB)} MB`;
}

function timeText(time: number): string {
  const minutes = Math.ceil(time / MINUTE);
  return minutes % 60 === 0 ? `${minutes / 60} h` : `${minutes} min`;
}
