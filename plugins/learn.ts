import {
  capped,
  definePlugin,
  type Failure,
  formatSize,
  GB,
  maskSecrets,
  MB,
  select,
  selectable,
  size,
  type TraceRecord,
} from 'allot';
import { z } from 'zod';
import { GROWTH, nextRequest, type Stakes } from './learn/ladder.ts';
import { MOST_SAMPLES, Peaks } from './learn/peaks.ts';

const CAUTION = 1;
const MIN = 64 * MB;
const MAX = 1024 * GB;
const MOST_PROCESSES = 10_000;

/** Sizes memory from the peaks of earlier tasks of the same name, and retries what runs out of it. */
export default definePlugin({
  name: 'learn',
  options: selectable({ caution: z.number().min(0), min: size, max: size }),
  setup(options, { history }) {
    const processes = new Map<string, Peaks>();
    const completed = { tasks: 0, memoryTime: 0 };

    /**
     * A failure is priced in what an average task of any process uses. So tasks that cost next to
     * nothing get room to spare, and only where memory is worth it are failures risked.
     */
    const stakesOf = (caution: number, declared?: number): Stakes => ({
      declared,
      penalty: (caution * completed.memoryTime) / (completed.tasks || 1),
    });

    const onTrace = (record: TraceRecord): void => {
      const { process, labels, status, cause, peakRss, memory = peakRss, reasons } = record;
      const runtime = Math.max(1, record.realtime ?? record.duration ?? 0);
      const peaks = processes.get(process) ?? new Peaks();
      if (cause === 'out-of-memory' && memory) peaks.addFailure(record, memory, runtime);
      else if (status === 'COMPLETED' && peakRss) {
        const { caution = CAUTION } = select(options, { name: process, labels: labels?.slice() });
        const from = reasons?.find(({ plugin }) => plugin === 'learn')?.from;
        const declared = typeof from === 'number' ? from : record.memory;
        peaks.addPeak(record, peakRss, runtime, stakesOf(caution, declared));
        completed.tasks++;
        completed.memoryTime += peakRss * runtime;
      } else return;

      // The first key is the process that has been idle longest.
      processes.delete(process);
      processes.set(process, peaks);
      if (processes.size > MOST_PROCESSES) processes.delete(processes.keys().next().value!);
    };
    latestOf(history).forEach(onTrace);

    return {
      onTrace,

      beforeSubmit({ task, taskId, env, failures, resources: { memory: declared } }) {
        const { caution = CAUTION, min = MIN, max = MAX } = select(options, task);
        // Records have names with their secrets masked.
        const peaks = processes.get(task.name) ?? processes.get(maskSecrets(task.name, env));
        const failed = Math.max(peaks?.tooLittleFor(taskId) ?? 0, ...failures.map(ranOutAt));
        const evidence = peaks?.evidenceFor(taskId, peaks.hasInputs ? task.inputSize : undefined);
        if (!evidence && !failed) return undefined;

        const learned = evidence
          ? nextRequest(evidence.forecast, stakesOf(caution, declared), failed)
          : GROWTH * failed;
        // A tool that is short of memory may just exit with an error, so that retry gets no less.
        const isDoubted = failures.some(({ cause }) => cause === 'error');
        const least = isDoubted && declared ? declared : Math.min(min, declared ?? min);
        const wanted = Math.max(
          learned === declared ? learned : Math.ceil(learned / MB) * MB,
          least,
        );
        const memory = capped(wanted, max, declared);
        const reason = [
          failed && `out-of-memory at ${formatSize(failed)}`,
          evidence?.reason,
          memory < wanted && `the cap is ${formatSize(memory)}`,
        ];
        return { resources: { memory }, reason: reason.filter(Boolean).join('; ') };
      },

      async onFailure({ failure, decision, next }) {
        if (failure.cause !== 'out-of-memory') return undefined;
        const memory = (await next())?.resources.memory ?? 0;
        const had = ranOutAt(failure);
        if (memory > had) return { action: 'retry', reason: `a retry gets ${formatSize(memory)}` };
        if (decision.action === 'retry') return undefined;
        const reason = had
          ? `a retry would get no more memory than ${formatSize(had)}`
          : 'a retry would get no more memory, since the task declares none';
        return { action: decision.action, reason };
      },
    };
  },
});

/** How much memory proved too little; 0 for any other failure. */
function ranOutAt({ cause, resources, usage }: Failure): number {
  return cause === 'out-of-memory' ? (resources.memory ?? usage?.peakRss ?? 0) : 0;
}

/** The end of each process's history: enough to fill its samples, and to score input size on them. */
function latestOf(history: readonly TraceRecord[]): TraceRecord[] {
  const counts = new Map<string, number>();
  const isRecent = ({ process, peakRss }: TraceRecord): boolean => {
    const later = counts.get(process) ?? 0;
    if (peakRss) counts.set(process, later + 1);
    return later < 2 * MOST_SAMPLES;
  };
  return history.toReversed().filter(isRecent).reverse();
}
