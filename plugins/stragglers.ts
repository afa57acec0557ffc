import {
  type Attempt,
  definePlugin,
  type Failure,
  formatDuration,
  runtimeOf,
  select,
  selectable,
  timeLimit,
  type TraceRecord,
} from 'allot';
import { z } from 'zod';

const MOST_PEERS = 100;
/** An attempt is looked at so many times within the shortest of its allowances. */
const LOOKS = 10;
/** Under so much of a cpu, an attempt only ticks over. */
const IDLE_CPUS = 0.001;
/** An adopted attempt that has ended meanwhile is collected within this time, and so is not stopped. */
const SETTLING = 2000;
const MARK = 'stopped as a straggler';

const isStop = ({ message }: Pick<Failure, 'message'>): boolean =>
  message?.startsWith(MARK) ?? false;

/** Stops and retries an attempt that has run far longer than its peers, or has used no cpu for long. */
export default definePlugin({
  name: 'stragglers',
  keepOnReload: true,
  // Its own stop is retried, whatever is left of another plugin's budget.
  enforce: 'post',
  options: selectable({
    factor: z.union([z.number().gt(1), z.literal(false)]),
    peers: z.int().min(1).max(MOST_PEERS),
    minTime: timeLimit,
    idle: z.union([timeLimit, z.literal(false)]),
    stops: z.int().min(0),
  }),
  setup(options, { clock, history, warn }) {
    const finished = new Map<string, { runtime: number; inputSize?: number }[]>();
    const learn = (record: TraceRecord): void => {
      const { status, process, inputSize } = record;
      const runtime = runtimeOf(record);
      if (status !== 'COMPLETED' || runtime === undefined) return;
      const earlier = finished.get(process) ?? [];
      finished.set(process, [...earlier.slice(1 - MOST_PEERS), { runtime, inputSize }]);
    };
    history.forEach(learn);

    /** What nine in ten of its peers took at most. A peer with less input counts as if it had had as much. */
    function usualTime({ task }: Attempt, least: number): number {
      const times = (finished.get(task.name) ?? []).map(
        ({ runtime, inputSize }) =>
          runtime * Math.max(1, inputSize ? (task.inputSize ?? 0) / inputSize : 1),
      );
      times.sort((a, b) => a - b);
      return times.length < least ? Infinity : times[Math.floor(0.9 * (times.length - 1))]!;
    }

    return {
      onTrace(record) {
        learn(record);
        if (isStop(record)) warn(`${record.name} was ${record.message}`);
      },
      onRunning({ attempt, start, signal, usage, stop }) {
        const {
          factor = 3,
          peers = 5,
          minTime = 600_000,
          idle = 3_600_000,
          stops = 1,
        } = select(options, attempt.task);
        if (attempt.failures.filter(isStop).length >= stops || !(factor || idle)) return;
        const period = Math.min(minTime, idle || Infinity) / LOOKS;
        let busy = { at: start, cpuTime: 0 };

        const look = (): void => {
          const [now, cpuTime] = [clock.now(), usage()?.cpuTime];
          if (cpuTime === undefined || cpuTime - busy.cpuTime > IDLE_CPUS * (now - busy.at))
            busy = { at: now, cpuTime: cpuTime ?? 0 };
          const usual = factor && now - start >= minTime ? usualTime(attempt, peers) : Infinity;
          if (idle && now - busy.at >= idle)
            stop({ message: `${MARK}: it used no cpu for ${formatDuration(now - busy.at)}.` });
          else if (factor && now - start > factor * usual)
            stop({
              message: `${MARK}: it ran for ${formatDuration(now - start)}, and its peers for ${formatDuration(usual)}.`,
            });
          else {
            // With no cpu time to watch, looks can thin out, which spares a simulation of long tasks.
            const pause = cpuTime === undefined ? (now - start) / LOOKS : 0;
            const left = (factor || Infinity) * usual - (now - start);
            callOff = clock.after(Math.max(period, Math.min(pause, left)), look);
          }
        };
        // One that was adopted may be overdue already.
        const first = clock.now() - start < period ? period : Math.min(period / LOOKS, SETTLING);
        let callOff = clock.after(first, look);
        signal.addEventListener('abort', () => callOff());
      },
      onFailure: ({ failure }) =>
        isStop(failure) ? { action: 'retry', reason: 'it was a straggler' } : undefined,
      beforeSubmit({ failures }) {
        const slow = failures.filter(isStop).flatMap(({ nodes = [] }) => nodes);
        if (slow.length > 0)
          return { prefers: { field: 'hostname', not: slow }, reason: 'it was slow there' };
      },
    };
  },
});
