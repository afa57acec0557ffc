import { counted } from '../../lib/counted.ts';
import { invalid } from '../../model/errors.ts';
import { suggest } from '../../lib/suggest.ts';
import { warnOnce } from '../../lib/warn-once.ts';
import { parseDuration } from '../../model/units.ts';
import { exportRun } from '../../workflow/export.ts';
import { liveDriverOf } from '../../workflow/lock.ts';
import { readRecordedRun } from '../../history/journal/run.ts';
import { loadPolicy, type PolicyFlags } from '../policy.ts';
import { printJson, printLines, printWarning } from '../print.ts';

interface ExportFlags extends PolicyFlags {
  only?: string[];
}

export default async function exportFolder(dir: string, flags: ExportFlags): Promise<number> {
  // Asked first, so that a run which ends meanwhile is not taken for one that died.
  const driver = liveDriverOf(dir);
  if (driver)
    throw invalid(`this run is still being driven by ${driver}. Export it once it has ended.`, {
      file: dir,
    });
  const recorded = await readRecordedRun(dir);
  const { plugins, hookTimeout = '30s' } = await loadPolicy(flags);
  const names = plugins.map(({ name }) => name);
  const { only = names } = flags;
  const unknown = only.find((name) => !names.includes(name));
  if (unknown)
    throw invalid(`--only: "${unknown}" is not a plugin here. ${suggest(unknown, names)}`);
  if (!recorded.end) printWarning('this run has not ended, so it is sent as cancelled.');

  const exporters: { plugin: string; errors: string[] }[] = [];
  for (const plugin of plugins.filter(({ name }) => only.includes(name))) {
    const warn = warnOnce((message) => printWarning(`${plugin.name}: ${message}`));
    const options = { hookTimeout: parseDuration(hookTimeout), evenPolicies: !!flags.only, warn };
    const errors = await exportRun(recorded, plugin, options);
    if (errors) exporters.push({ plugin: plugin.name, errors });
  }
  if (exporters.length === 0)
    throw invalid('no plugin here is an exporter. Name one, as in --plugin tower-export.');

  const records = recorded.records.length;
  const errors = exporters.flatMap((exporter) => exporter.errors.map((error) => `error: ${error}`));
  const taken = exporters.filter((exporter) => exporter.errors.length === 0);
  if (flags.json) printJson({ records, exporters });
  else printLines(taken.map(({ plugin }) => `${plugin} took ${counted(records, 'record')}.`));
  printLines(errors, process.stderr);
  return errors.length > 0 ? 1 : 0;
}
