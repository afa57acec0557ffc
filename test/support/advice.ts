import { join } from 'node:path';
import { loadConfig } from 'allot/node';
import nextflow from 'allot/plugins/nextflow';
import { parse } from 'yaml';
import { FORMATS } from '../../src/analysis/advise/formats.ts';
import { replayedAdvice } from '../../src/analysis/advise/replayed.ts';
import { slurmAdvice } from '../../src/analysis/advise/slurm.ts';
import { replay } from '../../src/analysis/replay/replay.ts';
import { folderWith } from './cli.ts';

const fileWith = (name, text) => join(folderWith({ [name]: text }).dir, name);

/** The `nextflow` plugin, with these configs' texts in turn. */
export const nextflowWith = (...texts) =>
  nextflow({ config: texts.map((text) => fileWith('nextflow.config', text)) });

/** Nothing retries. An amount with no line is not the advice's doing, so it is made ample. */
function sbatchPlugin(text) {
  const blocks = text.matchAll(/^# (".*")\n((?:#.*\n)*)/gm);
  const linesBy = new Map(Array.from(blocks, ([, name, lines]) => [JSON.parse(name), lines]));
  const beforeSubmit = ({ task }) => {
    const flag = (name) =>
      new RegExp(`^#SBATCH --${name}=(.*)`, 'm').exec(linesBy.get(task.name))?.[1];
    const cpus = Number(flag('cpus-per-task') ?? task.resources.cpus ?? 1);
    return { resources: { cpus, memory: flag('mem') ?? '100 TB', time: flag('time') ?? '1000d' } };
  };
  return { name: 'sbatch', setup: () => ({ beforeSubmit }) };
}

/** Any failure is retried so many times. An amount that the profile does not set is made ample. */
function profilePlugin(text) {
  const { retries, 'set-threads': threads = {}, 'set-resources': rules = {} } = parse(text);
  const beforeSubmit = ({ task, number }) => {
    const amountIn = (value) => {
      const [, list = value, last = 1] =
        /^\[(.*)\]\[min\(attempt, (\d+)\) - 1\]$/.exec(value) ?? [];
      return value && Number(String(list).split(',')[Math.min(number, last) - 1]);
    };
    const { mem_mb: memory = 1e8, runtime = 1e6 } = rules[task.name] ?? {};
    const cpus = amountIn(threads[task.name]) ?? task.resources.cpus;
    return { resources: { cpus, memory: `${amountIn(memory)} MB`, time: `${amountIn(runtime)}m` } };
  };
  const onFailure = ({ attempt }) => ({ action: attempt.number <= retries ? 'retry' : 'finish' });
  return { name: 'profile', setup: () => ({ beforeSubmit, onFailure }) };
}

/** For each format of advice, the plugins that do what its text says. */
const READERS = {
  nextflow: (text) => [nextflowWith(text)],
  allot: async (text) => (await loadConfig(fileWith('advice.yaml', text))).plugins,
  slurm: (text) => [sbatchPlugin(text)],
  snakemake: (text) => [profilePlugin(text)],
};

export const FORMAT_NAMES = Object.keys(FORMATS);

export const pluginsOf = (format, processes) => READERS[format](FORMATS[format].write(processes));

/** Replays the printed advice. It gives the first task that is lost, and why; undefined if none is. */
export async function firstLossUnder(format, trace) {
  const { processes } = await (format === 'slurm' ? slurmAdvice : replayedAdvice)(trace);
  const plugins = await pluginsOf(format, processes);
  return (await replay(trace, { policies: [{ name: format, plugins }] })).policies[0].firstLoss;
}
