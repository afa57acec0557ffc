import { join } from 'node:path';
import { formatResources } from 'allot';
import nextflow from 'allot/plugins/nextflow';
import { simulate } from 'allot/testing';
import { folderWith } from './cli.ts';

/** The plugin on this text, or on these files, of which the first is the config. */
export function pluginOn(config, options = {}) {
  const files = typeof config === 'string' ? { 'nextflow.config': config } : config;
  const { dir } = folderWith(files);
  const names = options.config ?? [Object.keys(files)[0]];
  return nextflow({ ...options, config: names.map((name) => join(dir, name)) });
}

export const runOn = async (config, task = {}, options = {}) =>
  simulate({ name: 'task', ...task }, { plugins: [pluginOn(config, options)] });

/** The record of the first attempt. It throws if that is refused. */
export async function firstOn(config, task = {}, options = {}) {
  const { attempts, error } = await runOn(config, task, options);
  if (error) throw error;
  return attempts[0];
}

/** What a closure's body gives, as text. */
export async function textOf(code, options = {}) {
  const config = `def f() {\n${code}\n}\nprocess.queue = { "<\${f()}>" }`;
  return (await firstOn(config, {}, options)).queue.slice(1, -1);
}

export const actionsOf = ({ attempts }) => attempts.map(({ errorAction }) => errorAction ?? 'DONE');

export const requestsOf = ({ attempts }) =>
  attempts.map(({ cpus, memory, disk, time }) => formatResources({ cpus, memory, disk, time }));

/** What the plugin warns of under `check`. */
export function doubtsOn(config, options) {
  const doubts = [];
  pluginOn(config, options).check([], { warn: (text) => doubts.push(text) });
  return doubts;
}
