// An engine's run, driven without an engine.
import { GB } from 'allot';
import { savingOf } from '../../src/analysis/saving.ts';
import { engineSummary } from '../../src/cli/text/engine-summary.ts';
import { EngineRun } from '../../src/serve/engine/run.ts';

export const plugin = (taps, more = {}) => ({ name: 'policy', setup: () => taps, ...more });
export const giving = (resources, taps = {}) =>
  plugin({ beforeSubmit: () => ({ resources }), ...taps });
export const requestOf = (gigabytes) => ({ resources: { cpus: 1, memory: gigabytes * GB } });

export async function engineWith(plugins, options = {}) {
  const [records, warnings] = [[], []];
  const run = await EngineRun.start({
    plugins: [...plugins, plugin({ onTrace: (record) => records.push(record) })],
    minMemory: GB,
    warn: (message) => warnings.push(message),
    ...options,
  });
  const size = (id, request) => run.size({ id, task: { name: 'a' }, request });

  /** Fails a task until it is lost, and gives its sizes and the last action. `failure` is the pipeline's. */
  async function failAlways(request, failure = { action: 'terminate' }) {
    const sizes = [await size('1', request)];
    for (;;) {
      const submitted = await run.submit({ id: '1' });
      if (submitted.action !== 'run') return { sizes, action: submitted.action };
      const { action, size: next } = await run.end({ id: '1', outcome: { exitCode: 1 }, failure });
      if (!next) return { sizes, action };
      sizes.push(next);
    }
  }
  return {
    run,
    size,
    failAlways,
    records,
    warnings,
    summary: () => engineSummary(run.totals, savingOf(records), 'f', true),
  };
}
