// The images that plugins give to a workflow's tasks.
import type { JournalState } from '../history/journal/state.ts';
import { createDriverHost } from '../host/host.ts';
import type { HostOptions } from '../host/options.ts';
import type { Plugin } from '../plugin/define.ts';
import type { Patch } from '../plugin/patch.ts';
import { withTaps } from '../plugin/wrap.ts';
import type { Step } from './steps.ts';

/**
 * The image in which each step that has run would run now. The run's own host may not be set up before the
 * plan is known to be good, so a simulated one is asked. A step that is now refused keeps the image that it had, unless it states one.
 */
export async function findImages(
  steps: readonly Step[],
  past: JournalState,
  { plugins = [], ...options }: HostOptions,
  executor: string,
): Promise<Map<Step, string>> {
  const images = new Map<Step, string>();
  const known = steps.filter(({ task, stage }) => !stage.local && past.tasks.has(task.id!));
  if (known.length === 0 || plugins.length === 0) return images;

  const asking = { ...options, plugins, simulated: true, warn() {} };
  const host = await createDriverHost(asking, executor);
  for (const step of known) {
    const { start, failures } = past.tasks.get(step.task.id!)!;
    const task = { inputSize: start.inputSize, ...step.task };
    const before = failures.slice(0, start.attempt.number - 1);
    const { image } = await host
      .size(task, before)
      .catch(() => ({ image: task.image ?? start.attempt.image }));
    if (image !== undefined) images.set(step, image);
  }
  await host.close();
  return images;
}

/** The same plugin, which is only asked for patches, and hears of nothing else. */
export function onlySizing(plugin: Plugin): Plugin {
  return withTaps(plugin, ({ beforeSubmit, ...others }) =>
    Object.fromEntries(Object.keys(others).map((hook) => [hook, undefined])),
  );
}

/**
 * The same plugins, for a run that may have `local` tasks. No plugin can tell that those run on this machine.
 * So they get no plugin's image, and the executor's `own` plugins, which may demand one, are not asked about them.
 */
export function sparingLocal(
  plugins: Plugin[],
  own: readonly Plugin[],
  steps: readonly Step[],
): Plugin[] {
  const local = new Set(steps.flatMap(({ stage, task }) => (stage.local ? task.id! : [])));
  if (local.size === 0) return plugins;
  return plugins.map((plugin) =>
    withTaps(plugin, (taps) => {
      if (typeof taps.beforeSubmit !== 'function') return {};
      return {
        beforeSubmit(attempt) {
          if (!local.has(attempt.taskId)) return taps.beforeSubmit!(attempt);
          if (own.includes(plugin)) return undefined;
          return Promise.resolve(taps.beforeSubmit!(attempt)).then(withoutImage);
        },
      };
    }),
  );
}

function withoutImage(patch: Patch | undefined | void): Patch | undefined | void {
  return patch?.image === undefined ? patch : { ...patch, image: undefined };
}
