import { definePlugin, formatDuration, timeLimit } from 'allot';
import { z } from 'zod';

/** A retry may end days later, so pardons do not expire. But in a cloud, new names never stop coming. */
const MOST_PARDONS = 10_000;

/** Drains a node for a while if it has failed, or if tasks that fail on it succeed elsewhere. */
export default definePlugin({
  name: 'quarantine',
  options: z.object({
    tasks: z.int().min(1).default(3),
    window: timeLimit.prefault('1h'),
    duration: timeLimit.prefault('30m'),
  }),
  setup({ tasks, window, duration }, { cluster, clock, warn }) {
    /** By node, the tasks that count against it and since when. */
    const suspects = new Map<string, Map<string, number>>();
    /** By node, how to end its quarantine. */
    const releases = new Map<string, () => void>();
    /** By node, when it left the cluster or its last quarantine ended. What failed there until then counts no more. */
    const pardons = new Map<string, number>();

    function pardon(node: string): void {
      suspects.delete(node);
      pardons.delete(node);
      pardons.set(node, clock.now());
      if (pardons.size > MOST_PARDONS) pardons.delete(pardons.keys().next().value!);
    }

    function quarantine(node: string, why: string): void {
      const nodes = cluster.nodes();
      if (!nodes.some(({ name }) => name === node)) return pardon(node);
      const open = nodes.filter(({ drained }) => !drained);
      // One that someone else has drained is theirs to let back.
      if (!open.some(({ name }) => name === node)) return;
      if (open.length === 1)
        return warn(`${node} ${why}, but it is the last node, and stays in use.`);

      const release = (): void => {
        callOff();
        releases.delete(node);
        pardon(node);
        if (cluster.nodes().some(({ name }) => name === node)) cluster.undrain(node);
      };
      const callOff = clock.after(duration, release);
      releases.get(node)?.();
      releases.set(node, release);
      suspects.delete(node);
      cluster.drain(node);
      warn(`${node} ${why}. It is drained for ${formatDuration(duration)}.`);
    }

    function suspect(node: string, task: string): void {
      const against = (suspects.get(node) ?? new Map<string, number>()).set(task, clock.now());
      suspects.set(node, against);
      if (against.size >= tasks)
        quarantine(node, `failed ${against.size} tasks that succeeded elsewhere`);
    }

    function forgetOld(): void {
      const oldest = clock.now() - window;
      for (const [node, against] of suspects) {
        for (const [task, time] of against) if (time < oldest) against.delete(task);
        if (against.size === 0) suspects.delete(node);
      }
    }

    return {
      // Unlike a record, this has the task's earlier failures, which another process may have seen.
      onProgress(progress) {
        if (progress.state !== 'ended') return;
        const { attempt, record } = progress;
        const { status, cause, nodes } = record;
        if (cause === 'node-failure' && nodes.length === 1) quarantine(nodes[0]!, 'failed');
        if (status !== 'COMPLETED' || attempt.failures.length === 0) return;

        forgetOld();
        for (const {
          cause: earlier,
          nodes: failed = [],
          complete = clock.now(),
        } of attempt.failures) {
          // A task that ran out of something succeeded because it got more, wherever that was.
          if (earlier !== 'error' && earlier !== 'node-failure') continue;
          for (const node of failed.filter((one) => !nodes.includes(one))) {
            if (complete <= (pardons.get(node) ?? -Infinity) || releases.has(node)) continue;
            const isDown = earlier === 'node-failure' && clock.now() - complete < window;
            if (isDown && failed.length === 1) quarantine(node, 'failed');
            else suspect(node, attempt.taskId);
          }
        }
      },
      onClose: () => releases.forEach((release) => release()),
    };
  },
});
